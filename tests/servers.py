"""The app and a stand-in for the Hub, on loopback, and what the browser tests do with the app."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, unquote, urlparse

from playwright.sync_api import expect

from benchmarks.server import started
from wvl.tables.spreadsheet import read_csv


@contextmanager
def serving(home, *arguments, **environment):
    with started(home, *arguments, **environment) as (address, _):
        yield address


def settled(page):
    """Waits until the explorer shows its address, and returns that."""
    page.wait_for_function(
        """() => {
            const explorer = document.querySelector("#explorer");
            return explorer?.ariaBusy === "false" && explorer.dataset.address === location.search;
        }"""
    )
    return dict(parse_qsl(urlparse(page.url).query))


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()
    return settled(page)


def start_scoring(page, path, propose=False):
    open_tab(page, "Your data")
    page.locator("#data-file input[type=file]").set_input_files(path)
    page.get_by_label("Propose labels").set_checked(propose)
    page.locator("#data-score").click()


def score(page, path, propose=False):
    """Returns the new run's entry in the list."""
    open_tab(page, "Your data")
    runs = page.locator("#data-runs .runs > li")
    before = runs.count()
    start_scoring(page, path, propose)
    expect(runs).to_have_count(before + 1)
    return page.locator(f"#data-runs li[data-id='{runs.first.get_attribute('data-id')}']")


def downloaded(link):
    with link.page.expect_download() as download:
        link.click()
    return read_csv(download.value.path())


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)


@contextmanager
def serving_http(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def serving_hub():
    """Its `repositories` are by id, each with `files` and the settings that it was created with."""
    with serving_http(_Hub) as server:
        server.repositories = {}
        yield server


class _Hub(Handler):
    def serve(self):
        path, body = unquote(urlparse(self.path).path), self.body()
        if path == "/api/validate-yaml":
            return self.answer({"errors": [], "warnings": []})
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            private = asked.get("private", asked.get("visibility") == "private")
            self.server.repositories[name] = asked | {"files": {}, "private": private}
            return self.answer({"url": f"http://{self.headers['Host']}/{name}"})
        pattern = r"/(?:api/)?(?:(?:model|space|dataset)s/)?([^/]+/[^/]+)/?(\w*)/?[^/]*/?(.*)"
        name, action, file = re.fullmatch(pattern, path).groups()
        if (repository := self.server.repositories.get(name)) is None:
            return self.answer({"error": "none"}, 404, X_Error_Code="RepoNotFound")
        files = repository["files"]
        tags = {key: hashlib.sha1(content).hexdigest() for key, content in files.items()}
        commit = hashlib.sha1(str(tags).encode()).hexdigest()
        if action == "resolve":
            return self.answer(files[file], ETag=f'"{tags[file]}"', X_Repo_Commit=commit)
        if action == "tree":
            return self.answer(
                [{"type": "file", "path": k, "size": len(files[k]), "oid": tags[k]} for k in files]
            )
        if action == "preupload":
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return self.answer({"files": [one | modes for one in json.loads(body)["files"]]})
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del files[line["value"]["path"]]
            address = f"http://{self.headers['Host']}/{name}/commit/{commit}"
            return self.answer({"commitUrl": address, "commitOid": commit})
        if action == "hardware":
            repository["hardware"] = json.loads(body)["flavor"]
            return self.answer({"stage": "BUILDING"})
        siblings = [{"rfilename": key} for key in files]
        facts = {"id": name, "sha": commit, "private": repository["private"], "siblings": siblings}
        return self.answer(facts)

    do_GET = do_HEAD = do_POST = serve
