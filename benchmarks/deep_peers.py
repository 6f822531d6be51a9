"""Workers that time the peers of the deep agent. Each runs in the peer's own environment."""

import json
import sys
import time
import warnings

# One update a step throughout, with epsilon 0.05 (or noisy layers) after the warm-up.
WORKLOADS = {
    "A": {"env": "CartPole-v1", "hidden": (64, 64), "batch_size": 64},
    "B": {"env": "MinAtar/Breakout-v0", "hidden": (128,), "batch_size": 32},
    "C": {"env": "CartPole-v1", "hidden": (128, 128), "batch_size": 32},
}
WARMUP, EPSILON, TARGET_PERIOD, LEARNING_RATE = 1_000, 0.05, 500, 5e-4

TORCH = (
    "torch==2.13.0",
    "stable-baselines3==2.9.2",
    "tianshou==2.1.0",
    "minatar",
    "gymnasium[box2d]",
)
REJAX = ("rejax==0.1.3", "gymnax==0.0.9")

# From hyperparams/dqn.yml of rl_zoo3 2.9.2.
ZOO_NAMES = (
    *("steps", "learning_rate", "batch_size", "buffer_size", "learning_starts", "gamma"),
    *("target_update_interval", "train_freq", "gradient_steps"),
    *("exploration_fraction", "exploration_final_eps"),
)
ZOO = {
    "CartPole-v1": (50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    "Acrobot-v1": (100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    "MountainCar-v0": (120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
    "LunarLander-v3": (100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
}


def rate(advance, seconds):
    """Steps a second in the best half second of ``advance()``, which returns its steps.

    The first call is not timed. The best window is the one that other machines disturbed least.
    """
    advance()
    rates = []
    for _ in range(2 * seconds):
        steps, started = 0, time.perf_counter()
        while time.perf_counter() - started < 0.5:
            steps += advance()
        rates.append(steps / (time.perf_counter() - started))
    return {"rate": max(rates)}


def sb3(workload, block, replay_size, seconds):
    import gymnasium
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class SmallConvolution(BaseFeaturesExtractor):
        def __init__(self, space):
            super().__init__(space, 8 * 8 * 16)
            self.convolution = torch.nn.Conv2d(space.shape[-1], 16, 3)

        def forward(self, x):
            return self.convolution(x.permute(0, 3, 1, 2)).relu().flatten(1)

    torch.set_num_threads(1)
    work = WORKLOADS[workload]
    policy = {"net_arch": list(work["hidden"]), "optimizer_kwargs": {"fused": True}}
    if workload == "B":
        from minatar.gym import register_envs

        register_envs()
        policy["features_extractor_class"] = SmallConvolution
    model = DQN(
        "MlpPolicy",
        gymnasium.make(work["env"]),
        policy_kwargs=policy,
        learning_rate=LEARNING_RATE,
        buffer_size=replay_size,
        learning_starts=WARMUP,
        batch_size=work["batch_size"],
        train_freq=block,
        gradient_steps=block,
        target_update_interval=TARGET_PERIOD,
        exploration_initial_eps=EPSILON,
        exploration_final_eps=EPSILON,
        seed=0,
    ).learn(WARMUP)

    def advance():
        model.learn(256, reset_num_timesteps=False)
        return 256

    return rate(advance, seconds)


def rejax(workload, block, replay_size, seconds):
    """rejax steps gymnax's compiled copy of the environment, inside its own compiled loop."""
    import jax
    from flax import linen
    from rejax import DQN
    from rejax.networks import DiscreteQNetwork, EpsilonGreedyPolicy

    class SmallConvolution(DiscreteQNetwork):
        @linen.compact
        def __call__(self, x):
            x = linen.relu(linen.Conv(16, (3, 3), padding="VALID")(x)).reshape(len(x), -1)
            return linen.Dense(self.action_dim)(linen.relu(linen.Dense(128)(x)))

    work = WORKLOADS[workload]
    # A block is as many environments as updates, which is how rejax groups them.
    algorithm = DQN.create(
        env="Breakout-MinAtar" if workload == "B" else work["env"],
        agent_kwargs={"activation": "relu"},
        learning_rate=LEARNING_RATE,
        buffer_size=replay_size,
        fill_buffer=0,
        batch_size=work["batch_size"],
        num_envs=block,
        num_epochs=block,
        target_update_freq=TARGET_PERIOD,
        polyak=0.0,
        eps_start=EPSILON,
        eps_end=EPSILON,
        ddqn=False,
    )
    if workload == "B":
        network = EpsilonGreedyPolicy(SmallConvolution)((), linen.relu, algorithm.action_dim)
        algorithm = algorithm.replace(agent=network)
    steps = 64 if workload == "B" else 1024

    def train(state):
        return jax.lax.fori_loop(
            0, steps // block, lambda _, s: algorithm.train_iteration(s), state
        )

    state = jax.tree.map(jax.numpy.array, algorithm.init_state(jax.random.PRNGKey(0)))
    train = jax.jit(train, donate_argnums=0)

    def advance():
        nonlocal state
        state = jax.block_until_ready(train(state))
        return steps

    advance()  # The second call compiles again, for the types that the first returned.
    return rate(advance, seconds)


def tianshou(workload, block, replay_size, seconds):
    import gymnasium
    import torch
    from tianshou.algorithm import RainbowDQN
    from tianshou.algorithm.modelfree.c51 import C51Policy
    from tianshou.algorithm.optim import TorchOptimizerFactory
    from tianshou.data import Collector, PrioritizedVectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.discrete import NoisyLinear
    from tianshou.utils.torch_utils import policy_within_training_step

    torch.set_num_threads(1)
    work = WORKLOADS[workload]
    env, noisy = gymnasium.make(work["env"]), {"linear_layer": NoisyLinear}
    network = Net(
        state_shape=env.observation_space.shape,
        action_shape=env.action_space.n,
        hidden_sizes=work["hidden"],
        softmax=True,
        num_atoms=51,
        dueling_param=(noisy, noisy),
        **noisy,
    )
    policy = C51Policy(network, env.action_space, v_min=0, v_max=100)
    algorithm = RainbowDQN(
        policy=policy,
        optim=TorchOptimizerFactory(torch.optim.Adam, lr=LEARNING_RATE, fused=True),
        n_step_return_horizon=3,
        target_update_freq=TARGET_PERIOD,
    )
    replay = PrioritizedVectorReplayBuffer(replay_size, 1, alpha=0.5, beta=0.4)
    collector = Collector(algorithm, DummyVectorEnv([lambda: env]), replay)
    collector.reset()
    collector.collect(n_step=WARMUP, random=True)

    def advance():
        with policy_within_training_step(policy):
            for _ in range(64 // block):
                collector.collect(n_step=block)
                for _ in range(block):
                    algorithm.update(replay, work["batch_size"])
        return 64

    return rate(advance, seconds)


def zoo(task, score, seed):
    """Train until ten greedy episodes reach the score, or the zoo's steps are spent."""
    import gymnasium
    import torch
    from stable_baselines3 import DQN
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.monitor import Monitor

    class Stop(BaseCallback):
        best = -float("inf")

        def _on_step(self):
            if self.num_timesteps % 5_000 == 0:
                self.best = max(self.best, evaluate_policy(self.model, judge, 10)[0])
            return self.best < score

    torch.set_num_threads(1)
    judge, stop = Monitor(gymnasium.make(task)), Stop()
    judge.reset(seed=1)
    settings = dict(zip(ZOO_NAMES, ZOO[task], strict=True))
    steps = settings.pop("steps")
    policy = {"net_arch": [256, 256], "optimizer_kwargs": {"fused": True}}
    model = DQN("MlpPolicy", task, policy_kwargs=policy, seed=seed, **settings).learn(steps, stop)
    return {"steps": model.num_timesteps, "seconds": time.process_time(), "best": float(stop.best)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, workload, *numbers = sys.argv[1:]
    worker = {"sb3": sb3, "rejax": rejax, "tianshou": tianshou, "zoo": zoo}[peer]
    print(json.dumps(worker(workload, *map(int, numbers))))
