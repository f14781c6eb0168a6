"""`relay`: what `--cluster` runs on the head. Not for people."""

import typer

app = typer.Typer()


@app.command("relay", hidden=True)
def relay() -> None:
    from mlebench_ray.cli.remote import relay

    relay.relay()
