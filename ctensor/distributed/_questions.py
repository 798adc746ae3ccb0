"""What a program can ask about its ranks and groups. None of these talks to another rank."""

from __future__ import annotations

from ctensor.distributed._group import Group, GroupMember, find_group, own_group, place_in


def is_initialized() -> bool:
    """Whether there is a default group."""
    return GroupMember.WORLD is not None


def get_rank(group: Group = None) -> int:
    """This process's place in the group, or -1 if it is not in it."""
    found = find_group(group)
    return found.rank() if found else -1


def get_world_size(group: Group = None) -> int:
    """How many ranks the group has, or -1 if this process is not among them."""
    found = find_group(group)
    return found.size() if found else -1


def get_backend(group: Group = None) -> str:
    """The name of the back end that the group was asked to use."""
    return own_group(group)._backend


def get_process_group_ranks(group: Group) -> list[int]:
    """The group's ranks, by their numbers in the whole job."""
    return list(own_group(group)._ranks)


def get_group_rank(group: Group, global_rank: int) -> int:
    """Where a rank of the whole job stands in the group."""
    return place_in(own_group(group), "global_rank", global_rank, None)


def get_global_rank(group: Group, group_rank: int) -> int:
    """The number in the whole job of the rank at that place in the group."""
    found = own_group(group)
    return found._ranks[place_in(found, "rank", None, group_rank)]
