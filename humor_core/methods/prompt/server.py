"""Asking an OpenAI-compatible server. Its key and password appear in nothing that leaves this module."""

import base64
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import NamedTuple

import openai

from humor_core.base.addresses import split_login
from humor_core.base.errors import Unavailable, shortened
from humor_core.methods.prompt.services import Server
from humor_core.specs.prompt import Prompt

MAX_REPLY = 2000
"""Of a longer reply only so many characters are kept, after any thoughts."""
AGAIN = "The answers so far are stored, so a retry goes on from there."


class Reply(NamedTuple):
    text: str
    refused: bool = False
    """The server would not take this request, as for a text that is too long. `text` is then its reason."""


class Caller:
    """Sends prompts to the server, several at a time.

    It tells a refusal of one text from a refusal of all, by asking again about a text that the server will take. That
    is `accepted`, until the server has answered a prompt in this run.
    """

    def __init__(self, server: Server, options: Prompt, accepted: str) -> None:
        self.server, self.options, self.accepted = server, options, accepted
        (url, login), headers, self.secrets = split_login(server.url), {}, [server.key]
        if login:
            token = base64.b64encode(":".join(login).encode()).decode()
            headers["Authorization"] = f"Basic {token}"
            self.secrets += [token, login[1]]
        self.client = openai.OpenAI(
            base_url=url,
            api_key=server.key or "none",  # given none, it would send OPENAI_API_KEY to whichever server this is
            default_headers=headers,
            timeout=server.seconds,
            max_retries=server.retries,
        )

    def ask_all(self, prompts: Iterable[str], keep: Callable[[str, Reply], None], tick: Callable[[], None]) -> None:
        """Send every prompt. `keep` gets each with its reply as it arrives, and `tick` is called every second."""
        waiting, pool = iter(prompts), ThreadPoolExecutor(self.server.concurrency)
        running: dict[Future[Reply], str] = {}
        failure: Unavailable | None = None
        try:
            while True:
                room = 0 if failure else self.server.concurrency - len(running)
                running |= {pool.submit(self._ask_and_check, prompt): prompt for prompt in islice(waiting, room)}
                if not running:
                    break
                # After a failure the calls that are under way are still awaited, since they have been paid for.
                for call in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    try:
                        keep(running.pop(call), call.result())
                    except Unavailable as error:
                        failure = failure or error
                tick()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            self.client.close()
        if failure:
            raise failure

    def _ask_and_check(self, prompt: str) -> Reply:
        if not (reply := self._ask(prompt)).refused:
            self.accepted = prompt
        elif (check := self._ask(self.accepted)).refused:
            raise Unavailable(f"The server refused each request, whatever its text ({check.text}). Mend that. {AGAIN}")
        return reply

    def _ask(self, prompt: str) -> Reply:
        """Send one prompt.

        The client itself retries rate limits, server errors and timeouts, and honours Retry-After.
        """
        for attempt in range(self.server.retries + 1):
            try:
                completion = self.client.chat.completions.create(
                    model=self.options.model,
                    messages=[{"role": "user", "content": prompt}],
                    temperature=self.options.temperature,
                    max_completion_tokens=self.options.max_tokens,
                )
                message = completion.choices[0].message
                text = message.content or message.refusal or ""
                return Reply(self._clean(text.rpartition("</think>")[2].strip(), MAX_REPLY))
            except openai.APIError as error:
                if getattr(error, "status_code", None) in (400, 413, 422):
                    return Reply(self._message_of(error), refused=True)
                # Without its cause, whose text a log would show.
                raise Unavailable(self._cause(error)) from None
            except (AttributeError, LookupError, TypeError, ValueError):  # the client passes on whatever it is sent
                time.sleep(min(0.25 * 2**attempt, 4))
        raise Unavailable(f"The server's replies are not chat completions. Check HUMOR_PROMPT_URL. {AGAIN}")

    def _cause(self, error: openai.APIError) -> str:
        """Word a failed call for the user, with its fix."""
        tries = f"in {self.server.retries + 1} tries"
        if isinstance(error, openai.APITimeoutError):
            wait = f"{self.server.seconds:g} s"
            return f"The server did not answer within {wait}, {tries}. Check it, or raise HUMOR_PROMPT_SECONDS. {AGAIN}"
        if not isinstance(error, openai.APIStatusError):
            return f"The server could not be reached {tries}. Check it and HUMOR_PROMPT_URL. {AGAIN}"
        if error.status_code in (401, 403):  # its message may quote a part of the key
            return f"The server refused the key ({error.status_code}). Check HUMOR_PROMPT_KEY, and restart the lab."
        if error.status_code == 404:
            return (
                f"The server has no model {self.options.model!r}, or no such route ({self._message_of(error)}). "
                "Check the name, and that HUMOR_PROMPT_URL ends as /v1 does."
            )
        advice = "Lower HUMOR_PROMPT_CONCURRENCY, or wait" if error.status_code == 429 else "Check it"
        return f"The server answered {error.status_code} {tries} ({self._message_of(error)}). {advice}. {AGAIN}"

    def _message_of(self, error: openai.APIError) -> str:
        message = error.body.get("message") if isinstance(error.body, dict) else None
        return self._clean(" ".join(str(message or error.message).split()), 300)

    def _clean(self, text: str, length: int) -> str:
        """Shorten a text, and take out the key, the password and what Postgres cannot store."""
        for secret in filter(None, self.secrets):
            text = text.replace(secret, "[key]")
        return shortened(text.replace("\0", "").encode(errors="replace").decode(), length)
