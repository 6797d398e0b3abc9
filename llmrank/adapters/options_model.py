"""The options of an adapter as a pydantic base class, for LangChain and LlamaIndex.

Import it only after checking for an extra that depends on pydantic.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, create_model

from llmrank.adapters import ADAPTER_OPTION_TYPES, check_adapter_options
from llmrank.core.errors import InputError, check_option_names
from llmrank.stages.base import Stage

if TYPE_CHECKING:  # type checkers reject a base class that is created at run time
    _OptionFields = BaseModel
else:
    # `fields` may be a function or any iterable.
    _FIELD_TYPES = ADAPTER_OPTION_TYPES | {"fields": Any}
    _OptionFields = create_model(
        "_OptionFields", **{name: (field_type, None) for name, field_type in _FIELD_TYPES.items()}
    )


class AdapterModel(_OptionFields):
    """Has `reranker`, and an optional field for each entry of `ADAPTER_OPTION_TYPES`.

    Raises:
        InputError: An argument is unknown or invalid.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    reranker: Stage = Field(exclude=True)

    def __init__(self, **arguments: Any) -> None:
        self._check_arguments({"reranker": None, **arguments})
        super().__init__(**arguments)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy with the values in `update`. Raises `InputError` if one is invalid."""
        self._check_arguments({"reranker": self.reranker, **(update or {})})
        return super().model_copy(update=update, deep=deep)

    @classmethod
    def _check_arguments(cls, arguments: Mapping[str, Any]) -> None:
        check_option_names(arguments, cls.model_fields)
        if not isinstance(reranker := arguments["reranker"], Stage):
            raise InputError(
                f"reranker must be a `Reranker`, not of type {type(reranker).__name__}"
            )
        check_adapter_options({name: arguments.get(name) for name in ADAPTER_OPTION_TYPES})
