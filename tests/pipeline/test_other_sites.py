"""No server on loopback answers another site's page."""

import httpx
import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from fewword.serving.guard import own_pages_only

FOREIGN = [
    {"host": "other.example"},
    {"host": "127.0.0.1.other.example:5001"},
    {"origin": "http://other.example", "content-type": "text/plain"},
    {"origin": "http://127.0.0.1:9"},
    {"origin": "null"},
    {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"},
]


def status(headers, proxies=(), address="http://127.0.0.1:5001"):
    client = TestClient(own_pages_only(PlainTextResponse("the documents"), proxies), address)
    return client.get("/search", headers=headers).status_code


@pytest.mark.parametrize("headers", FOREIGN)
def test_another_sites_request_is_refused(headers):
    assert status(headers, ["search.example"]) == 403


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"host": "localhost:5001", "origin": "http://localhost:5001", "sec-fetch-site": "same-origin"},
        {"host": "[::1]:5001"},
        {"host": "search.example", "origin": "https://search.example"},
        {"origin": "https://search.example"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
    ],
)
def test_its_own_pages_a_named_proxy_and_a_link_get_through(headers):
    assert status(headers, ["Search.example"]) == 200


def test_a_server_that_was_opened_to_a_network_answers_under_any_name():
    assert status({"host": "search.example"}, address="http://192.0.2.1") == 200
    assert status({"origin": "http://other.example"}, address="http://192.0.2.1") == 403


def test_a_served_model_is_guarded(new_place, model_folder, servers):
    url = f"http://127.0.0.1:{(port := servers.free_port())}/ping"
    serve = ("fewword", "serve", model_folder, "--port", port, "--allow-host", "words.example")
    servers.start(new_place(), *serve, health=url)
    assert {httpx.get(url, headers=headers).status_code for headers in FOREIGN} == {403}
    assert httpx.get(url, headers={"host": "words.example"}).is_success
