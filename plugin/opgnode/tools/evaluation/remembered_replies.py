"""Language models that are asked nothing twice, so that a run can resume and its rows share their replies."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from opgnode.config.language_models import Vlm
from opgnode.errors import TransientError
from opgnode.pipeline.vlm.client import Budget, CaptionedImage, Json, Model, ModelError, OutOfBudget, Reply
from opgnode.pipeline.vlm.second_opinion import models_of
from opgnode.tools.evaluation.run_log import Entry, RunLog, key_of
from opgnode_reporting import causes
from opgnode_reporting.reasons import Reason

_MODELS_OWN_FAULTS = (causes.MODEL_REFUSED, causes.REPLY_EMPTY, causes.TOKENS_USED_UP)


class LoggedReply(Entry):
    """A model's reply, or why it gave none. The fields are the keys of a line of replies.jsonl."""

    model: str
    reply: Reply | None = None
    fault: Reason | None = None


def remembering_models(vlm: Vlm, out: Path) -> list[Model]:
    """Return the configured models, the lead first, with their replies kept in the folder `out`."""
    log = RunLog(out / "replies.jsonl", LoggedReply)
    return [_RememberingModel(model, log) for model in models_of(vlm)]


class _RememberingModel(Model):
    def __init__(self, model: Model, log: RunLog[LoggedReply]) -> None:
        super().__init__(model.name, model.settings)
        self._log = log

    def chat(
        self,
        budget: Budget,
        prompt: str,
        images: Sequence[CaptionedImage] = (),
        *,
        schema: Json | None = None,
        tools: Sequence[Json] = (),
        max_tokens: int | None = None,
    ) -> Reply:
        """Return the logged reply, or else ask. Either spends a call, so that a resumed read takes the same way.

        A server's failure is raised as a plain TransientError, which no reading takes for the model's silence.
        """
        pictures = [(caption, hashlib.sha256(image.tobytes()).digest()) for caption, image in images]
        key = key_of(self.setup, prompt, pictures, schema, tools, max_tokens)
        logged = self._log.get(key)
        if logged:
            budget.spend_call()
        else:
            logged = LoggedReply(key=key, model=self.name)
            try:
                logged.reply = super().chat(budget, prompt, images, schema=schema, tools=tools, max_tokens=max_tokens)
            except OutOfBudget:
                raise
            except ModelError as error:
                if not _is_own_fault(error.reason, with_tools=bool(tools)):
                    raise TransientError(f"model {self.name}: {error}") from error
                logged.fault = error.reason
            self._log.add(logged)
        if logged.reply is None:
            raise ModelError(logged.fault or causes.REPLY_EMPTY())
        return logged.reply


def _is_own_fault(reason: Reason, *, with_tools: bool) -> bool:
    """Return whether asking again would end the same way, as it does where a server takes no tools."""
    return reason.cause in _MODELS_OWN_FAULTS or (with_tools and reason.cause is causes.REQUEST_REFUSED)
