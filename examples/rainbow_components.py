"""Which of Rainbow's components matter on CartPole? Leave each out in turn, over the same seeds.

It needs the ``deep`` extra, and by default takes a minute or two on two cores.
"""

import argparse

import q_learning as ql

WITHOUT = {
    "double": {"double": False},
    "dueling": {"dueling": False},
    "noise": {"noisy": False},
    "priorities": {"prioritized": False},
    "n-step": {"n_step": 1},
    "distribution": {"head": "scalar"},
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--without", nargs="+", choices=WITHOUT, default=list(WITHOUT))
parser.add_argument("--steps", type=int, default=20_000)
parser.add_argument("--seeds", type=int, default=4)
parser.add_argument("--workers", type=int)
settings = vars(parser.parse_args())

configurations = {"rainbow": {}} | {f"no {name}": WITHOUT[name] for name in settings.pop("without")}
run = ql.compare(
    "CartPole-v1", method="rainbow", configurations=configurations, eval_episodes=20, **settings
)
ql.show(run)
print("Saved", *ql.save_figures(run, "figures/rainbow"))
