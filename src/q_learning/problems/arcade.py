"""Arcade games by id. Their packages must be imported before Gymnasium knows them."""

from typing import Any

import gymnasium

from q_learning.errors import require_extra


def is_arcade(name: str) -> bool:
    return name.startswith("ALE/")


def make_arcade(name: str, **arguments: Any) -> gymnasium.Env:
    require_extra("atari", name, "ale_py")
    return gymnasium.make(f"ale_py:{name}", **arguments)
