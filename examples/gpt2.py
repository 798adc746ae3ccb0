"""Continue a text with the published weights of distilgpt2, or of another GPT-2.

pip install huggingface_hub safetensors 'tokenizers>=1'
ctensor run examples/gpt2.py "The history of the abacus"    # the first run downloads 350 MB
"""

import argparse
import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import CompiledTokenizer, Tokenizer
from torch import nn
from torch.nn import functional as F

# The keys and values of the tokens so far, or nothing before the first.
Cache = list[torch.Tensor]


class Affine(nn.Module):
    """A linear layer with its weight transposed, which is how GPT-2's are stored."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(inputs, outputs))
        self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.bias, x, self.weight)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.ln_1, self.ln_2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict(
            {"c_attn": Affine(width, 3 * width), "c_proj": Affine(width, width)}
        )
        self.mlp = nn.ModuleDict(
            {"c_fc": Affine(width, 4 * width), "c_proj": Affine(4 * width, width)}
        )

    def forward(self, x: torch.Tensor, cache: Cache) -> torch.Tensor:
        projected = self.attn.c_attn(self.ln_1(x)).view(len(x), 3, self.heads, -1)
        query, key, value = projected.permute(1, 2, 0, 3)
        if cache:
            key, value = torch.cat([cache[0], key], 1), torch.cat([cache[1], value], 1)
        # After the prompt, tokens come one at a time, and each may see all the others.
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=not cache)
        cache[:] = key, value
        x = x + self.attn.c_proj(mixed.transpose(0, 1).flatten(1))
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    def __init__(self, config: dict[str, int]) -> None:
        super().__init__()
        width = config["n_embd"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.ModuleList(Block(width, config["n_head"]) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width)

    def forward(self, tokens: torch.Tensor, caches: list[Cache]) -> torch.Tensor:
        """The scores of the token that follows each of `tokens`."""
        seen = caches[0][0].shape[1] if caches[0] else 0
        x = self.wte(tokens) + self.wpe.weight[seen : seen + len(tokens)]
        for block, cache in zip(self.h, caches, strict=True):
            x = block(x, cache)
        return F.linear(self.ln_f(x), self.wte.weight)


def load(name: str) -> tuple[GPT2, CompiledTokenizer]:
    """`name` is a folder, or a model on the Hugging Face Hub."""

    def path(file: str) -> str:
        return str(Path(name, file)) if Path(name).is_dir() else hf_hub_download(name, file)

    model = GPT2(json.loads(Path(path("config.json")).read_bytes()))
    stored = load_file(path("model.safetensors"))
    weights = {key.removeprefix("transformer."): value for key, value in stored.items()}
    model.load_state_dict({key: weights[key] for key in model.state_dict()})
    return model.eval(), Tokenizer.from_file(path("tokenizer.json")).compile()


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=60, help="how many to write")
    parser.add_argument("--top-k", type=int, default=40, help="draw from this many likeliest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    model, tokenizer = load(args.model)
    tokens, limit = tokenizer.encode(args.prompt).ids, model.wpe.num_embeddings
    if not 0 < len(tokens) <= limit - args.tokens:
        parser.error(f"the prompt must not be empty, and with --tokens must fit in {limit} tokens")
    torch.manual_seed(args.seed)
    model.to(args.device)
    caches: list[Cache] = [[] for _ in model.h]
    unread = torch.tensor(tokens, device=args.device)
    for _ in range(args.tokens):
        scores, candidates = model(unread, caches)[-1].topk(args.top_k)
        unread = candidates[scores.softmax(0).multinomial(1)]
        tokens.append(int(unread))
    print(tokenizer.decode(tokens))


if __name__ == "__main__":
    main()
