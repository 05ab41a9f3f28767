"""Sends each text to its URL with the named client, and prints a line for each. It knows nothing of thymus."""

import asyncio
import sys


def with_requests(url, text):
    import requests

    response = requests.post(url, json={"name": text})
    return response.status_code, response.text


def with_httpx(url, text):
    import httpx

    response = httpx.Client(http2=True).post(url, json={"name": text})
    assert response.http_version == "HTTP/2"
    return response.status_code, response.text


def with_aiohttp(url, text):
    import aiohttp

    async def post():
        async with aiohttp.ClientSession() as session, session.post(url, json={"name": text}) as response:
            return response.status, await response.text()

    return asyncio.run(post())


def with_stripe(url, text):
    import stripe

    client = stripe.StripeClient("sk_test_none", base_addresses={"api": url}, max_network_retries=0)
    try:
        return client.v1.customers.create({"name": text}).name
    except stripe.StripeError as error:
        return error.http_status, str(error)


def with_github(url, text):
    import github

    client = github.Github(base_url=url, retry=None, seconds_between_requests=0, seconds_between_writes=0)
    try:
        return client.get_user().create_repo("notes", description=text).name
    except github.GithubException as error:
        return error.status, error.data


send = globals()[f"with_{sys.argv[1]}"]
for step in zip(sys.argv[2::2], sys.argv[3::2], strict=True):
    print(repr(send(*step)))
