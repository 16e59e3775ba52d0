"""From what the user typed to configurations that run. Every slip is found before the first build."""

from collections.abc import Sequence
from difflib import get_close_matches

from fossil import backends
from fossil.config.configuration import Configuration
from fossil.config.corpus_apis import apis_in
from fossil.config.fossil_toml import load_settings
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.revisions.resolving import Plan, plan_configuration
from fossil.running.corpora import users_corpus
from fossil_reports.names.statistics import is_known, known_names


def built(texts: Sequence[str], options: RunOptions) -> list[Configuration]:
    return build_all([plan_configuration(text, options.targets, options.corpus) for text in texts], options)


def build_all(plans: Sequence[Plan], options: RunOptions) -> list[Configuration]:
    if any(plan.needs_building for plan in plans):
        check_before_building(plans, options)
    return [plan.build() for plan in plans]


def check_before_building(plans: Sequence[Plan], options: RunOptions) -> None:
    for plan in plans:
        if not plan.needs_building:
            backend = backends.create(plan.build())
            backend.parts(
                options.targets or load_settings().targets, apis_in(options.of(plan.outline).corpus)
            )
    classes = ((backends.backend_class(plan.outline.backend), plan.outline) for plan in plans)
    for patterns, opengl, paths in {
        (tuple(each.file_patterns(own.options)), each.takes_opengl, tuple(options.of(own).corpus or ()))
        for each, own in classes
    }:
        corpus = users_corpus(paths, patterns, opengl=opengl)
        if options.apps:
            from fossil_reports.compare.selection import require_apps

            require_apps(
                options.apps, [name for item in corpus.items for name in (item.app, item.shown_app) if name]
            )
    for name in options.statistics:
        _check_statistic(name, plans)


def _check_statistic(name: str, plans: Sequence[Plan]) -> None:
    """A developer may have added one, and then its name is in the source."""
    close = [] if is_known(name) else get_close_matches(name, known_names(), 1, cutoff=0.75)
    if (
        close
        and name not in str(load_settings().statistics)
        and not any(plan.may_report(name) for plan in plans)
    ):
        raise UserError(f"no statistic {name!r} is in this compiler's source. Did you mean {close[0]!r}?")
