"""Trains the example's policy with PPO, and exports it. It needs the extras `sb3`, `mujoco` and `onnx`."""

import json
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

HERE = Path(__file__).parent


def main():
    torch.set_num_threads(1)
    envs = VecNormalize(make_vec_env("InvertedPendulum-v5", n_envs=8, seed=0))
    policy = PPO("MlpPolicy", envs, n_steps=256, policy_kwargs={"net_arch": [32, 32]}, seed=0).learn(80_000).policy

    mean_action = torch.nn.Sequential(policy.mlp_extractor.policy_net, policy.action_net).eval()
    names = {"input_names": ["reading"], "output_names": ["action"]}
    torch.onnx.export(mean_action, (torch.zeros(1, 4),), HERE / "policy.onnx", dynamo=False, **names)
    statistics = {
        "mean": envs.obs_rms.mean.tolist(),
        "var": envs.obs_rms.var.tolist(),
        "epsilon": envs.epsilon,
        "clip_obs": envs.clip_obs,
    }
    (HERE / "statistics.json").write_text(json.dumps(statistics, indent=2) + "\n")


if __name__ == "__main__":
    main()
