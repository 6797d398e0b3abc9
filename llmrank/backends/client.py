"""A Hugging Face language model as a client."""

from dataclasses import replace
from functools import cached_property

from llmrank.backends.hub import Checkpoint, translate_load_errors
from llmrank.backends.model_cache import get_or_load_model
from llmrank.core.client import Client
from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.core.operations import Reply, Request
from llmrank.core.profile import IN_PROCESS_PROFILE
from llmrank.core.threads import AsyncOnce


class LocalClient(Client):
    """A language model in this process. Clients of one model share its weights and its batches.

    Args:
        model: A Hugging Face model name, or a model directory.
        device: A torch device, or None to select one automatically.
        context: The context length in tokens, or None for the model's.
        trust_remote_code: Whether to run the Python code that the checkpoint includes.

    Raises:
        MissingExtraError: The `local` extra is not installed.
    """

    profile = IN_PROCESS_PROFILE

    def __init__(
        self,
        model: str,
        device: str | None = None,
        context: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        require_extra("local", "torch", "transformers")
        self.name, self._model_name, self._device = f"hf:{model}", model, device
        self._context_length, self._trust_remote_code = context, trust_remote_code
        self._load_once = AsyncOnce(self._load_model)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return Checkpoint.find(self._model_name, self._trust_remote_code)

    @cached_property
    def identity(self) -> str:
        """The name and the checkpoint's fingerprint, which key stored answers."""
        return f"{self.name} {self._checkpoint.fingerprint}"

    async def prepare(self) -> None:
        """Download and load the model, once."""
        await self._load_once()

    async def complete(self, request: Request) -> Reply:
        """Answer `request`, in a batch with concurrent requests."""
        return await self.model.batcher.submit(request)

    def _load_model(self) -> None:
        checkpoint, device = self._checkpoint, self._device
        from llmrank.backends.language_model import LanguageModel

        with translate_load_errors(self.name):
            self.model = get_or_load_model(
                (LanguageModel, checkpoint.key, device), lambda: LanguageModel(checkpoint, device)
            )
        if not self.model.renders_user_message:
            raise InputError(
                f"the chat template of {self.name} drops the user's message. If it was trained "
                f"as a reranker, pass model='cross-encoder:{self._model_name}'"
            )
        self.tokenizer = self.model.hub_tokenizer
        self.profile = replace(
            IN_PROCESS_PROFILE,
            context=self._context_length or self.model.context,
            overhead=self.model.overhead,
            prompt_style="t5" if self.model.is_seq2seq else "",
        )
