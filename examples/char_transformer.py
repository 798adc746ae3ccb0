"""Train a small transformer to predict the next character of a text, and let it write.

ctensor run examples/char_transformer.py [TEXT_FILE]
"""

import argparse
import inspect
from pathlib import Path

import torch
from torch import nn

CONTEXT, WIDTH = 64, 96


class CharacterModel(nn.Module):
    def __init__(self, alphabet_size: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(alphabet_size, WIDTH)
        self.positions = nn.Parameter(torch.randn(CONTEXT, WIDTH))
        layer = nn.TransformerEncoderLayer(
            WIDTH, 4, 4 * WIDTH, dropout=0, activation="gelu", batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(
            layer, 3, nn.LayerNorm(WIDTH), enable_nested_tensor=False
        )
        self.scores = nn.Linear(WIDTH, alphabet_size)

    def forward(self, codes: torch.Tensor) -> torch.Tensor:
        length = codes.shape[1]
        future = nn.Transformer.generate_square_subsequent_mask(length, codes.device)
        x = self.characters(codes) + self.positions[:length]
        return self.scores(self.layers(x, mask=future, is_causal=True))


@torch.no_grad()
def continued(model: nn.Module, codes: torch.Tensor, count: int) -> torch.Tensor:
    for _ in range(count):
        scores = model(codes[None, -CONTEXT:])[0, -1]
        codes = torch.cat([codes, (scores / 0.7).softmax(0).multinomial(1)])
    return codes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", help="default: the source of argparse")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--write", type=int, default=400, help="how many characters")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    text = args.text.read_text("utf-8-sig") if args.text else inspect.getsource(argparse)
    if len(text) <= CONTEXT:
        parser.error(f"the text must have more than {CONTEXT} characters")
    alphabet = sorted(set(text))
    code_of = {character: code for code, character in enumerate(alphabet)}
    codes = torch.tensor([code_of[character] for character in text], device=args.device)
    passages = codes.unfold(0, CONTEXT + 1, 1)

    torch.manual_seed(0)
    model = CharacterModel(len(alphabet)).to(args.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for step in range(1, args.steps + 1):
        batch = passages[torch.randint(len(passages), (16,))]
        loss = nn.functional.cross_entropy(
            model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten()
        )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        if step % max(args.steps // 10, 1) == 0:
            print(f"step {step}: loss {loss:.3f}")

    written = continued(model.eval(), codes[:1], args.write)
    print("".join(alphabet[code] for code in written.tolist()))


if __name__ == "__main__":
    main()
