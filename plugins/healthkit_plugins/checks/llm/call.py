"""One call to an API, from the options to the reply."""

import dataclasses

import msgspec
from yarl import URL

from healthkit import Context, Fault, Output, Secret, net
from healthkit_plugins.checks.llm import apis
from healthkit_plugins.checks.llm.apis import Api, Completion, Json, Question, openai
from healthkit_plugins.checks.llm.options import Options
from healthkit_plugins.checks.llm.reader import Reader

_CREDENTIAL_HEADERS = {"authorization", "x-api-key", "x-goog-api-key"}


async def ask_api(prompt: str, system: str | None, options: Options, context: Context) -> Output:
    """The reply, with its `Completion` as `details`; or the body of an error, with its status."""
    api = apis.load(options.api or "")
    question = Question(
        model=options.model or api.MODEL or "",
        prompt=prompt,
        system=system,
        stream=options.stream,
        max_tokens=options.max_tokens,
    )
    path, body = api.request(question)
    url, headers = _url(api, options, path), _headers(api, options)
    body = _merged(body, options.extra_body)
    tls = net.Tls(options.ca_file)
    hidden = options.url and options.url.literal is None
    context.note(f"POST {f'***{path}' if hidden else url.with_user(None).with_query(None)}")
    while True:  # each fix takes a field away, so this ends
        reader, data = Reader(api), msgspec.json.encode(body)
        async with net.request(
            context, "POST", url, headers=headers, body=data, tls=tls, proxy=options.proxy
        ) as response:
            if 200 <= response.status < 300 and net.judge_status(_head(response)) is None:
                await (reader.read_stream if options.stream else reader.read_body)(response)
                return _reply(reader.completion, response)
            output = await _error_body(response)
        malformed = options.api == "openai" and response.status in (400, 422)
        if not malformed or (fixed := openai.fixed_request(body, output.stdout)) is None:
            return dataclasses.replace(output, details=Completion())
        body = fixed


def _head(response: net.Response) -> Output:
    return Output(status=response.status, headers=response.headers)


async def _error_body(response: net.Response) -> Output:
    """If the body cannot be read, the status alone is judged."""
    try:
        return await response.output()
    except Fault:
        return _head(response)


def _reply(completion: Completion, response: net.Response) -> Output:
    return dataclasses.replace(
        _head(response),
        stdout="".join(completion.pieces),
        measurements=completion.measurements,
        tool_version=completion.model,
        details=completion,
    )


def _url(api: Api, options: Options, path: str) -> URL:
    base = net.read_url(options.url) if options.url else URL(api.URL)
    path, _, query = path.partition("?")
    url = base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
    return url.extend_query(query)


def _headers(api: Api, options: Options) -> dict[str, str]:
    own = {name.lower(): value.reveal() for name, value in options.headers.items()}
    key = options.api_key
    # A key that the user did not name goes to its own provider and nowhere else.
    if api.KEY_VARIABLE and not (key or options.url or _CREDENTIAL_HEADERS & own.keys()):
        key = Secret(env=api.KEY_VARIABLE)
    usual = api.headers(key.reveal().strip() if key else None)
    return {"content-type": "application/json", **usual, **own}


def _merged(body: Json, extra: Json) -> Json:
    """Tables merge, so that one of Ollama's `options` does not displace the token cap."""
    both = {k: v for k, v in extra.items() if isinstance(v, dict) and isinstance(body.get(k), dict)}
    return body | extra | {key: _merged(body[key], value) for key, value in both.items()}
