"""From one seed, a model starts, learns and prints as it does in PyTorch."""

import pytest
from side_by_side import compare

LAYERS = [
    ("Linear", (6, 5), {}),
    ("Linear", (6, 2), {"bias": False}),
    ("LayerNorm", (6,), {}),
    ("LayerNorm", ([4, 6],), {"eps": 0.1, "bias": False}),
    ("Dropout", (0.3,), {}),
    ("Flatten", (0,), {}),
    ("Identity", (), {}),
    ("ReLU", (), {}),
    ("ReLU", (True,), {}),
    ("LeakyReLU", (0.2, True), {}),
    ("GELU", ("tanh",), {}),
    ("SiLU", (), {}),
    ("Softplus", (2.0, 1.0), {}),
    ("Tanh", (), {}),
    ("Sigmoid", (), {}),
    ("LogSigmoid", (), {}),
    ("Softmax", (0,), {}),
    ("LogSoftmax", (1,), {}),
]
INITIALISERS = [
    *(
        (f"{family}{kind}_", (5, 4, 3), ())
        for family in ("", "xavier_", "kaiming_")
        for kind in ("uniform", "normal")
    ),
    ("trunc_normal_", (9, 7), ()),
    ("trunc_normal_", (9, 7), (0.0, 0.02)),
    ("trunc_normal_", (3, 4), (1.0, 2.0, -0.5, 1.5)),
    ("trunc_normal_", (9, 7), (0.0, 1.0, -0.3, 0.2)),
    ("trunc_normal_", (9, 7), (0.5, 2.0, -9.0, -5.0)),
    ("orthogonal_", (6, 4), ()),
    ("orthogonal_", (4, 4), (0.5,)),
    ("orthogonal_", (3, 2, 4), (2,)),
    ("sparse_", (7, 4), (0.3, 2.0)),
    ("eye_", (3, 5), ()),
    ("dirac_", (3, 2, 4), ()),
    ("dirac_", (6, 4, 3, 2), (2,)),
]
OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"betas": (0.8, 0.5), "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {"weight_decay": 0.2, "maximize": True}),
]


@pytest.mark.parametrize(("name", "args", "kwargs"), LAYERS)
def test_layers(name, args, kwargs):
    def experiment(library):
        layer = getattr(library.nn, name)(*args, **kwargs)
        return [repr(layer), layer.state_dict(), layer(library.randn(4, 6))]

    compare(experiment)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses(reduction):
    def experiment(library):
        nn, options = library.nn, {"reduction": reduction}
        x, y, weight = library.randn(4, 3), library.rand(4, 3), library.rand(3)
        classes = library.randint(0, 3, (4,))
        return [
            nn.MSELoss(**options)(x, y),
            nn.L1Loss(**options)(x, y),
            nn.BCEWithLogitsLoss(weight, pos_weight=weight + 1, **options)(x, y),
            nn.NLLLoss(weight, ignore_index=1, **options)(x, classes),
            nn.CrossEntropyLoss(weight, ignore_index=2, label_smoothing=0.1, **options)(x, classes),
        ]

    compare(experiment)


@pytest.mark.parametrize(("name", "shape", "args"), INITIALISERS)
def test_initialisers(name, shape, args):
    def experiment(library):
        weight = library.nn.Parameter(library.empty(shape))
        assert getattr(library.nn.init, name)(weight, *args) is weight and weight.is_leaf
        return weight, library.rand(1)

    compare(experiment)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("kaiming_normal_", ()),
        ("orthogonal_", ()),
        ("trunc_normal_", (0, 1, 2, 3)),
        ("sparse_", (0.5,)),
    ],
)
def test_initialisers_with_a_generator(name, args):
    def experiment(library):
        generator = library.Generator().manual_seed(1)
        fill = getattr(library.nn.init, name)
        return fill(library.empty(5, 4), *args, generator=generator), library.rand(1)

    compare(experiment)


@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_training(name, options):
    def experiment(library):
        nn = library.nn
        model = nn.Sequential(
            nn.Embedding(7, 4, padding_idx=0),
            nn.LayerNorm(4),
            nn.Flatten(),
            nn.Linear(12, 16),
            nn.Tanh(),
            nn.Dropout(0.2),
            nn.Linear(16, 3),
        ).double()
        optimizer = getattr(library.optim, name)(model.parameters(), lr=0.02, **options)
        losses = []
        for _ in range(10):
            words, classes = library.randint(0, 7, (8, 3)), library.randint(0, 3, (8,))
            optimizer.zero_grad()
            losses.append(nn.CrossEntropyLoss()(model(words), classes))
            losses[-1].backward()
            optimizer.step()
        return [repr(model), repr(optimizer), losses, model.state_dict(), optimizer.state_dict()]

    compare(experiment)


def test_shuffled_training_with_dropout_and_a_schedule():
    def experiment(library):
        nn, data = library.nn, library.utils.data
        examples = data.TensorDataset(library.randn(22, 1, 6, 6), library.randint(0, 3, (22,)))
        loader = data.DataLoader(examples, batch_size=6, shuffle=True)
        model = nn.Sequential(
            nn.Conv2d(1, 4, 3, bias=False),
            nn.BatchNorm2d(4),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Dropout2d(0.25),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(16, 3),
        )
        optimizer = library.optim.AdamW(model.parameters(), lr=0.03)
        schedule = library.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4)
        history = []
        for _ in range(4):
            model.train()
            for images, classes in loader:
                optimizer.zero_grad()
                loss = nn.functional.cross_entropy(model(images), classes)
                loss.backward()
                history.append((loss, nn.utils.clip_grad_norm_(model.parameters(), 1.0)))
                optimizer.step()
            schedule.step()
            history.append(model.eval()(examples.tensors[0]))
        return history, model.state_dict()

    compare(experiment)
