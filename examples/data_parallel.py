"""Train on several ranks, save a checkpoint after each epoch, and resume from it if there is one.

mpiexec -n 2 ctensor run examples/data_parallel.py [--checkpoint FILE] [--epochs 5]
"""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist
from convnet import DIGITS, block, read_examples
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

BATCH = 64


def save(path: Path, epoch: int, parts: dict) -> None:
    """A job that dies while writing leaves the last checkpoint whole."""
    draft = path.with_name(f"{path.name}.draft")
    torch.save({"epoch": epoch} | {name: part.state_dict() for name, part in parts.items()}, draft)
    os.replace(draft, path)


def resume(path: Path, parts: dict) -> int:
    """Return the number of epochs done. Only rank 0 reads, so the hosts need no shared disk."""
    found = [torch.load(path) if dist.get_rank() == 0 and path.exists() else None]
    dist.broadcast_object_list(found, src=0)
    if found[0] is None:
        return 0
    for name, part in parts.items():
        part.load_state_dict(found[0][name])
    return found[0]["epoch"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default="data_parallel.pt")
    parser.add_argument("--data", type=Path, default=DIGITS)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()

    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    examples = read_examples(args.data, "train")
    sampler = DistributedSampler(examples)
    loader = DataLoader(examples, batch_size=max(BATCH // ranks, 2), sampler=sampler)

    torch.manual_seed(0)
    side = examples[0][0].shape[-1] // 4
    network = nn.Sequential(
        block(1, 32), block(32, 64), nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * side**2, 10)
    )
    model = DistributedDataParallel(network)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.8)
    parts = {"network": network, "optimizer": optimizer, "schedule": schedule}

    for epoch in range(resume(args.checkpoint, parts) + 1, args.epochs + 1):
        # The shuffle and the dropout masks follow from the epoch, so no generator needs saving.
        sampler.set_epoch(epoch)
        torch.manual_seed(epoch * ranks + rank)
        total = torch.zeros(())
        for images, labels in loader:
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        schedule.step()
        dist.all_reduce(total)
        if rank == 0:
            save(args.checkpoint, epoch, parts)
            print(f"epoch {epoch}: loss {total / (ranks * len(loader)):.3f}", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
