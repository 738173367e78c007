"""The commands for a user's OAuth sign-in: `login` and `logout`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from reach_manifest.cli.common import (
    base_url_option,
    context_option,
    load_toolbox,
    plain,
    show,
    store_option,
    tell,
)

if TYPE_CHECKING:
    from reach_manifest.http.oauth import Client

_SIGN_IN_SECONDS = 600


@click.command("login", short_help="Sign in to an API through the browser.")
@click.argument("source", type=click.Path())
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
@base_url_option
@context_option
@store_option
def login_command(source: str, no_browser: bool, **options: Any) -> None:
    """Sign in wherever SOURCE has an `authorize_url`, and keep the tokens."""
    import webbrowser

    from reach_manifest.core.drivers import block
    from reach_manifest.http.browser import Authorization
    from reach_manifest.http.oauth import needing_grant

    with _clients(source, options) as clients:
        if not (clients := [client for client in clients if client.entry.authorize_url]):
            raise click.ClickException(plain(f"{source} has no `oauth2` with an `authorize_url`."))
        for client in clients:
            with needing_grant():
                block(client.grant.check())
            logins, entry = client.logins, client.entry
            redirect = logins.text(entry.redirect_uri)
            with Authorization(
                logins.url(entry.authorize_url), client.id, client.scopes, redirect
            ) as asked:
                tell("Sign in at this address:")
                show(asked.url)
                if not no_browser:
                    webbrowser.open(asked.url)
                code = asked.code(_SIGN_IN_SECONDS)
            logins.context.deadline = time.monotonic() + logins.context.settings.limits.call_seconds
            block(client.redeem(code, asked.verifier, asked.redirect_uri))
            tell("Signed in.", fg="green")


@click.command("logout", short_help="Forget an API's kept tokens.")
@click.argument("source", type=click.Path())
@base_url_option
@context_option
@store_option
def logout_command(source: str, **options: Any) -> None:
    """Forget the tokens that are kept for SOURCE. The provider is not asked to revoke them."""
    from reach_manifest.core.drivers import block
    from reach_manifest.http.oauth import needing_grant

    with _clients(source, options) as clients, needing_grant():
        forgotten = [block(client.grant.forget()) for client in clients]
    tell("Signed out." if any(forgotten) else "Nobody was signed in.")


@contextmanager
def _clients(source: str, options: dict[str, Any]) -> Iterator[list["Client"]]:
    """The source's OAuth clients, each with the scopes of all its tools. A failure is masked."""
    from reach_manifest.core.drivers import BLOCKING
    from reach_manifest.core.result import Failure
    from reach_manifest.core.rules import OAuth2
    from reach_manifest.core.secrets import Secrets
    from reach_manifest.core.tool import Http
    from reach_manifest.http.exchange import Exchange
    from reach_manifest.http.oauth import Client
    from reach_manifest.render import compact
    from reach_manifest.toolbox import contexts

    clients: dict[str, Client] = {}
    secrets = Secrets()
    try:
        for context in contexts(load_toolbox(source, **options), BLOCKING):
            context.secrets, action = secrets, context.tool.action
            for entry in action.auth if isinstance(action, Http) else ():
                if isinstance(entry, OAuth2):
                    with context.expression_errors():
                        client = Client(entry, Exchange(context, is_change=False).endpoint.logins)
                    first = clients.setdefault(client.grant.key, client)
                    first.scopes = [*dict.fromkeys(first.scopes + client.scopes)]
        yield [*clients.values()]
    except Failure as failure:
        said = f"{failure.message}\n{compact(failure.data, 1_000) if failure.data else ''}"
        raise click.ClickException(plain(secrets.with_private().mask(said.rstrip()))) from None
