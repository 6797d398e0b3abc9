"""The base class of the stages that add behaviour around another stage."""

from llmrank.core.fingerprint import Fingerprint
from llmrank.stages.base import Stage


class WrapperStage(Stage):
    """A stage that has the name, the fingerprint and the properties of the `stage` it wraps."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def __repr__(self) -> str:
        return repr(self._stage)

    def get_child_stages(self) -> list[Stage]:
        """Return the wrapped stage."""
        return [self._stage]

    def get_fingerprint(self) -> Fingerprint:
        """Return the wrapped stage's fingerprint."""
        return self._stage.get_fingerprint()
