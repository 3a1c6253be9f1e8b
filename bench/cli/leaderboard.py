from pathlib import Path

import click

from bench.cli import _options

_FORMATS = {".txt": "text", ".md": "md", ".csv": "csv", ".tex": "latex", ".html": "html", ".json": "json"}


@click.command("leaderboard")
@click.option("--task", help="A task's name or file. Default: every task with runs.")
@click.option(
    "--format", "style", type=click.Choice(_FORMATS.values()), help="Default: by the suffix of --output, else text."
)
@click.option("--metric", help="Default: the task's main metric.")
@click.option("--against", help="The method that differences are taken from. Default: the task's baseline.")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--plots", type=click.Path(file_okay=False, path_type=Path), help="Also save PDF and PNG plots here.")
@_options.runs
@_options.as_json
def command(
    task: str | None,
    style: str | None,
    metric: str | None,
    against: str | None,
    output: Path | None,
    plots: Path | None,
    runs: Path,
    as_json: bool,
) -> None:
    """Compare methods: means, intervals, paired differences and ranks."""
    from bench.report.leaderboard import leaderboard, render

    if as_json and style not in (None, "json"):
        raise click.UsageError("Give --json or --format, not both.")
    boards = leaderboard(runs, task, metric, against)
    text = render(boards, "json" if as_json else style or _FORMATS.get(output.suffix.lower() if output else "", "text"))
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(f"{text}\n", encoding="utf-8")
    else:
        click.echo(text)
    if plots:
        from bench.report.plots import save_plots

        click.echo(f"Saved {len(save_plots(boards, plots))} files in {plots}", err=True)
