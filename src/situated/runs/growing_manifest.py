"""The manifest of a growing run. Each arm is described once, as it is added."""

from collections.abc import Mapping, Sequence

from situated.engine.plan.growth import narrow_plan
from situated.engine.plan.manifest import manifest_of
from situated.engine.plan.plan import Plan
from situated.evidence.format import Block, encode_seeds
from situated.evidence.manifest import ArmRecord, BlockRecord, Manifest
from situated.study.arms import Arm


class GrowingManifest:
    """What a growing run has planned so far.

    It keeps what was known of the controller when it was made, since that is what the first episodes were run by.

    Attributes:
        arms: The record of each arm, by name.
        blocks: One for each round that has added episodes.
        seeds: The study's seeds, which are consecutive and reach as far as any block's.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._manifest = manifest_of(plan)
        self._block_records: list[BlockRecord] = []
        self.arms: dict[str, ArmRecord] = {arm["name"]: arm for arm in self._manifest.arms}
        self.blocks: list[Block] = []
        self.seeds = range(plan.seeds[0], plan.seeds[0] + 1)

    @property
    def keeps_all_steps(self) -> bool:
        """Whether every step is stored. Under "auto" they are not, since the run's size is not known in advance."""
        return self._plan.study.record == "steps"

    def add_arms(self, arms: Sequence[Arm]) -> None:
        """Describe arms that have just been added to the plan."""
        if not arms:
            return
        plan = self._plan
        do_horizons_differ = len({world.spec.horizon for world in plan.worlds}) > 1
        if do_horizons_differ:  # Every arm's record then states its horizon.
            addition = manifest_of(plan)
            self.arms = {arm["name"]: arm for arm in addition.arms}
        else:
            addition = manifest_of(narrow_plan(plan, arms))
            self.arms |= {arm["name"]: arm for arm in addition.arms[1:]}
        changes = {
            "world": addition.world,
            "stack": addition.stack,
            "conditions": _merge_conditions(self._manifest.conditions, addition.conditions),
            "warnings": list(dict.fromkeys([*self._manifest.warnings, *addition.warnings])),
        }
        self._manifest = self._manifest.model_copy(update=changes)

    def add_block(self, block: Block) -> None:
        self.blocks.append(block)
        self._block_records.append(block.declared())
        self.seeds = range(self.seeds.start, max(self.seeds.stop, block.seeds[-1] + 1))

    def build(self) -> Manifest:
        """Give the manifest as it stands."""
        arms = list(self.arms.values())
        study_changes = {"seeds": encode_seeds(self.seeds), "arms": {arm["name"]: arm["changes"] for arm in arms[1:]}}
        changes = {
            "study": self._manifest.study.model_copy(update=study_changes),
            "arms": arms,
            "blocks": list(self._block_records),
            "all_steps": self.keeps_all_steps,
        }
        return self._manifest.model_copy(update=changes)


def _merge_conditions(earlier: Mapping[str, list[str]], later: Mapping[str, list[str]]) -> dict[str, list[str]]:
    merged = dict(earlier)
    for name, texts in later.items():
        merged[name] = list(dict.fromkeys([*earlier.get(name, ()), *texts]))
    return merged
