"""The rounds: collect, plan, annotate, merge, train. This moves the steps' data in and out of the store.

Each step starts from what is stored and ends in one transaction, so a run may be killed at any moment.
"""

import logging
from collections import ChainMap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from partloop.backbone import DEFAULT_PATCHES, FeatureCache
from partloop.crowd.model.suggestions import Suggester
from partloop.crowd.protocols import Crowd, Outcome
from partloop.crowd.statement import Statement
from partloop.data.labels import Answer, Key, LabelledPhoto, Labels
from partloop.data.predictions import Prediction, Predictions
from partloop.data.tasks import (
    OWNER,
    UNTRUSTED_ADVICE,
    Batch,
    Capabilities,
    Kind,
    Response,
    answers_bought,
    careless_workers,
    current_answers,
    untrusted_categories,
)
from partloop.detector import Model
from partloop.detector.analysis import analyse
from partloop.errors import PartloopError
from partloop.labelling.fusion import MergedLabels
from partloop.labelling.label_set import label_set
from partloop.labelling.negatives import assumed_negatives
from partloop.labelling.patch_classifier import Tiles
from partloop.labelling.priors import Priors, newest
from partloop.loop import model_labels, plan
from partloop.loop.annotate import make_batch, split_examples
from partloop.loop.collect import collect, photos_wanted
from partloop.loop.crowds import open_crowd
from partloop.loop.embeddings import Embedder
from partloop.loop.merge import merge
from partloop.loop.networks import Networks, wording
from partloop.loop.pile import PileSearch, by_rank
from partloop.loop.predict import Predictor
from partloop.loop.questions import SMALL_ROUNDS, Outlook, Questions, asks_sheets, asks_whole_photos
from partloop.loop.scoring import sum_up, with_spending_of
from partloop.loop.sheets import overrepresented
from partloop.loop.stopping import explain, still_improves
from partloop.loop.teach import teach_unlabelled
from partloop.loop.train import train
from partloop.project.folder import ProjectFolder
from partloop.project.history import ModelInputs, ModelRecord, Round, label_settings
from partloop.project.inputs import Inputs
from partloop.project.model_files import publish_model, save_model
from partloop.project.photo_files import usable_photos
from partloop.project.queries import merged_labels, unlabelled
from partloop.project.reporting import refresh_report
from partloop.project.settings import About
from partloop.project.state import RequestState, Search
from partloop.project.store import PredictionSource
from partloop.runtime.watching import check_paused
from partloop.selection.strategies import Pool
from partloop.sources import Collector, FolderSource, Hit
from partloop.training import Trainer

log = logging.getLogger(__name__)
_OUT_OF_BUDGET = "the budget is spent. Raise budget in partloop.toml to go on"
_NO_PHOTOS = "ran out of photos worth asking about"
_UNTRUSTED = "the model cannot be trusted with"
_LATER = "this round waits for answers. Run again when they are in"


class Run:
    """Make it with the project locked. Raises PartloopError if a file that the settings name is unusable."""

    def __init__(
        self, project: ProjectFolder, threads: int | None, on_round: Callable[[Round], object]
    ) -> None:
        self._project, self._threads, self._on_round = project, threads, on_round
        self._settings, self._store = project.settings, project.store
        self._options = project.fusion_options()
        self._categories, self._listed = self._options.categories, set(self._options.categories)
        self._inputs = Inputs(project.settings, project.folder)
        self._inputs.check()
        self._backbone, judge = self._inputs.open_backbones(threads)
        self._cache = FeatureCache(judge) if judge else None
        self._is_deep = self._settings.features == "deep"
        self._embedder = Embedder(self._cache) if self._cache else None
        self._features = self._backbone.identity if self._backbone else "hog"
        if self._settings.features == "fast":
            self._features = f"fast {self._features}"
        self._networks = Networks(project.settings, project.folder, threads)
        source = self._inputs.source
        self._pile = (
            PileSearch(self._settings, source, self._networks) if isinstance(source, FolderSource) else None
        )
        self._known = self._store.photos()
        self._photos = usable_photos([*self._known.values()], project.photo_folder, self._inputs, threads)
        """Those that may be asked about and trained on."""
        self._test_photos = self._leave_out_test_photos()
        self._last_priors: tuple[object, Priors] | None = None
        self._last_merge: tuple[object, MergedLabels] | None = None
        ran_out = any(reason in self._store.stop_reason() for reason in (_NO_PHOTOS, _UNTRUSTED))
        self._stalled = {
            word for word, search in self._store.searches().items() if ran_out or search.exhausted
        }
        """The searches that gave an earlier run too little, and may have more by now."""
        self._load_model()

    def until(self, last: int) -> str:
        """Returns why it stopped before round `last`, or else ""."""
        self._store.start_run()
        self._catch_up(with_bought=False)
        reason = ""
        if rounds := range(len(self._store.rounds()) + 1, last + 1):
            crowd = open_crowd(
                self._settings,
                self._inputs,
                self._project.folder,
                self._store,
                self._origin,
                self._networks,
                self._keywords,
            )
            finished = False
            try:
                for number in rounds:
                    if reason := self._play(crowd, number, is_last=number == last):
                        break
                finished = True
            finally:
                crowd.close(finished=finished)
                if self._suggester:
                    self._suggester.stop()
        if reason != _LATER:
            self._catch_up(with_bought=not self._settings.is_rehearsal)
        self._store.end_run(reason)
        if self._store.rounds():
            refresh_report(self._project)
        return reason

    def _play(self, crowd: Crowd, number: int, is_last: bool) -> str:
        able = crowd.capabilities
        if able.model:
            return self._play_with_model(crowd, number)
        if reason := self._plan(able, number):
            return reason
        works_ahead = able.interactive and not is_last
        if able.interactive:  # Even with nothing to ask, since a page may hold answers from before a kill.
            self._add_sheets(able, number)
            crowd.offer(self._batch(able, number))
        if works_ahead:  # The next photos are fetched while people work on these.
            try:
                self._collect(number + 1, ahead=True)
                if self._cache:
                    self._cache.fill(map(self._path, self._candidate_names(number + 1)), self._patches)
            except PartloopError as error:
                log.warning("The next round's photos must wait: %s", error)
                works_ahead = False
        outcome = self._annotate(crowd, number)
        if outcome is Outcome.LATER:
            return _LATER
        before = self._store.rounds()[-1].answers if number > 1 else 0
        if outcome is Outcome.OUT_OF_BUDGET and answers_bought(self._store.responses()).total() <= before:
            return _OUT_OF_BUDGET
        works_ahead = works_ahead and outcome is Outcome.DONE and not self._plan(able, number + 1, ahead=True)
        if works_ahead:
            crowd.offer(self._batch(able, number + 1))
        self._train(number, is_new_round=True)
        if works_ahead:
            self._add_sheets(able, number + 1)
            crowd.offer(self._batch(able, number + 1))  # With the new model's suggestions.
        if not is_last:
            refresh_report(self._project)
        self._on_round(self._store.rounds()[-1])
        return _OUT_OF_BUDGET if outcome is Outcome.OUT_OF_BUDGET else ""

    def _play_with_model(self, crowd: Crowd, number: int) -> str:
        store = self._store
        self._embedder = None  # Its priors weigh people's answers; the model has used the photos already.
        self._collect(number)
        photos = dict.fromkeys(name for name, _ in self._candidates(number))
        crowd.ask(model_labels.model_batch(number, photos, self._categories, store.responses()))
        if not model_labels.has_answers(number, store.responses()):
            unknown = [name for name in untrusted_categories(store.responses()) if name in self._categories]
            if unknown:
                return f"{_UNTRUSTED} {', '.join(unknown)}. {UNTRUSTED_ADVICE}"
            return explain(dict.fromkeys(self._categories, _NO_PHOTOS))
        if number not in store.round_limits():
            store.start_round(number, {})
        self._train(number, is_new_round=True)
        self._on_round(store.rounds()[-1])
        return ""

    # Collect

    @cached_property
    def _collector(self) -> Collector:
        return Collector(
            self._inputs.source,
            self._project.photo_folder,
            known=self._known.values(),
            test_photos=self._inputs.test_paths,
            threads=self._threads,
        )

    def _leave_out_test_photos(self) -> tuple[str, ...]:
        last = self._store.newest_model().inputs
        before = set(last.test_photos)
        # Those stay out even if the test set has lost its copies since.
        known = before if last.test == self._inputs.test_digest else set()
        photos = self._photos.items() if self._inputs.test else ()
        names = tuple(name for name, photo in photos if name in known or self._collector.test_copy(photo))
        if new := [name for name in names if name not in before]:
            log.warning(
                "%d of the project's photos are in the test set, such as %s. They are left out of training.",
                *(len(new), new[0]),
            )
        self._store.save_test_photos(names)
        for name in names:
            del self._photos[name]
        return names

    def _collect(self, number: int, ahead: bool = False) -> None:
        """Repeating it takes nothing twice. `ahead` of the last round's answers, no pile is ranked yet."""
        searches = self._store.searches()
        for keyword in (*self._categories, *self._inputs.background):
            search = searches.get(keyword, Search())
            pile = self._pile if self._pile and self._pile.serves(keyword) else None
            if (search.round < number or keyword in self._stalled) and not (pile and ahead):
                self._stalled.discard(keyword)
                ranked = self._ranked(pile, keyword, search, number) if pile else None
                search, harvest = collect(self._collector, self._settings, keyword, search, number, ranked)
                self._store.save_search(keyword, search, harvest.photos, harvest.rejections)
                self._take_in_photos()

    def _take_in_photos(self) -> None:
        """Those that were stored since the last call, by this run or by the owner's page."""
        for name, photo in self._store.photos(start=len(self._known)).items():
            self._known[name] = photo
            if self._inputs.test and self._collector.test_copy(photo):
                log.warning("%s is in the test set, so it is left out of training.", name)
            else:
                self._photos[name] = photo

    def _ranked(self, pile: PileSearch, category: str, search: Search, number: int) -> list[Hit] | None:
        beliefs = merged_labels(self._project).consensus.presence()
        known = {key[0]: p for key, p in beliefs.items() if key[1] == category and key[0] in self._photos}
        taken = {name for name, keyword in self._store.candidates() if keyword == category}
        taken.update(known, (rejection.name for rejection in self._store.rejections()))
        by_path = {self._path(name): presence for name, presence in known.items()}
        return pile.ranked(category, number, photos_wanted(self._settings, search), by_path, taken)

    def _is_unsorted(self, name: str) -> bool:
        """Whether the photo is of a pile, where the keyword that took it says little of what it shows."""
        return isinstance(self._inputs.source, FolderSource) and self._inputs.source.in_pile(name)

    def _keywords(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        for name, keyword in self._store.candidates():
            if name in self._photos:
                found.setdefault(name, set()).update(() if self._is_unsorted(name) else (keyword,))
        return found

    def _path(self, name: str) -> Path:
        return self._project.photo_folder / self._known[name].file

    def _origin(self, name: str) -> Path:
        return self._inputs.origin(self._known[name])

    def _candidates(self, number: int) -> dict[Key, int]:
        taken = self._store.candidates().items()
        return {key: round for key, round in taken if round <= number and key[0] in self._photos}

    def _candidate_names(self, number: int) -> list[str]:
        """Those that round `number` added."""
        return [name for (name, _), round in self._candidates(number).items() if round == number]

    # Plan

    def _is_usable(self, key: Key) -> bool:
        return key[0] in self._photos and key[1] in self._listed

    def _requests(self) -> list[RequestState]:
        """Without those about a removed category, a lost photo or a test photo."""
        return [one for one in self._store.requests() if all(map(self._is_usable, one.task.keys))]

    def _answers(self, responses: Sequence[Response]) -> list[Answer]:
        self._take_in_photos()
        return [one for one in current_answers(responses) if self._is_usable((one.image, one.category))]

    def _plan(self, able: Capabilities, number: int, ahead: bool = False) -> str:
        """Choose the round's questions, unless that is done. Returns why there are none, or else "".

        `ahead` of the last round's training, the boxes to confirm are left for `_add_sheets`.
        """
        settings, store = self._settings, self._store
        if number in store.round_limits():
            store.save_requests(plan.narrowed(store.requests(), self._is_usable), number)
            return ""
        responses, requests = store.responses(), self._requests()
        tally = plan.Tally.of(responses, requests)
        reasons = self._resting(able, tally)
        active = [category for category in self._categories if category not in reasons]
        if active:
            self._collect(number)
        # Imported suggestions wait until they are asked about, however many rounds that takes.
        candidates = self._candidates(number)
        candidates.update({key: number for key in self._imported if key in candidates})
        verdicts = merged_labels(self._project).consensus.verdicts.items()
        usable = {key: verdict for key, verdict in verdicts if key[0] in self._photos and key[1] in active}
        doubts = model_labels.doubts(settings, able, usable, tally)
        if doubts.requests:
            ordered = [RequestState(one.task, one.total, number, True) for one in doubts.requests]
            tally = plan.Tally.of(responses, [*requests, *ordered])
            active = [category for category in active if category not in self._resting(able, tally)]
        askable = plan.askable(settings, number, active, candidates, tally)
        chosen = plan.Plan([], {})
        if any(askable.values()):
            answers = self._answers(responses)
            outlook, hidden = self._outlook(number, askable, answers), split_examples(answers)[1]
            pools = self._pools(number, askable, outlook)
            if asks_whole_photos(settings, able):
                questions = self._questions(able, number, tally, outlook)
                questions.draw(pools)
                if not ahead:
                    questions.confirm(askable)
                if not able.owner:
                    questions.check(hidden)
                chosen = plan.Plan(questions.requests, questions.limits({}))
            else:
                chosen = plan.plan_round(settings, able, number, pools, hidden, tally)
        chosen = plan.Plan([*doubts.requests, *chosen.requests], doubts.limits | chosen.limits)
        if not chosen.requests and not any(request.open for request in requests):
            return explain(reasons | dict.fromkeys(active, _NO_PHOTOS))
        if reasons:
            log.info("No more questions where %s.", explain(reasons))
        with store.transaction():
            store.save_requests(chosen.requests, number)
            store.start_round(number, chosen.limits)
        return ""

    def _resting(self, able: Capabilities, tally: plan.Tally) -> dict[str, str]:
        """The categories that get no more questions, and why."""
        settings, rounds, reasons = self._settings, self._store.rounds(), {}
        warm_up = SMALL_ROUNDS if asks_sheets(settings, able) else 0
        for category in self._categories:
            if plan.room(settings, tally, category) < plan.answers_at_once(settings, able):
                reasons[category] = f"reached the cap of {settings.max_answers} answers (max_answers)"
            elif not still_improves(rounds, category, settings.patience, warm_up):
                reasons[category] = f"stopped improving for {settings.patience} rounds (patience)"
        return reasons

    def _questions(self, able: Capabilities, number: int, tally: plan.Tally, outlook: Outlook) -> Questions:
        """The owner labels a photo in full. Nobody else is asked about a category that rests."""
        resting = () if able.owner else self._resting(able, tally)
        categories = [category for category in self._categories if category not in resting]
        return Questions(self._settings, able, number, categories, tally, outlook)

    def _add_sheets(self, able: Capabilities, number: int) -> None:
        """Add the newest model's boxes to a round that was planned before that model was trained."""
        store, requests = self._store, self._requests()
        own = [one for one in requests if one.round == number]
        if self._predictor.model is None or not asks_sheets(self._settings, able):
            return
        if not all(one.open and one.task.kind is not Kind.CONFIRM for one in own):
            return
        responses = store.responses()
        tally = plan.Tally.of(responses, requests)
        resting = self._resting(able, tally)
        active = [category for category in self._categories if category not in resting]
        askable = plan.askable(self._settings, number, active, self._candidates(number), tally)
        questions = self._questions(
            able, number, tally, self._outlook(number, askable, self._answers(responses))
        )
        questions.confirm(askable)
        with store.transaction():
            store.save_requests(questions.requests, number)
            store.set_round_limits(number, questions.limits(store.round_limits()[number]))

    def _outlook(self, number: int, askable: dict[str, list[str]], answers: Sequence[Answer]) -> Outlook:
        priors, consensus = self._priors(number, answers), merged_labels(self._project).consensus
        predictions = self._predict((name, category) for category, names in askable.items() for name in names)
        known = self._imported | dict(predictions)
        return Outlook(
            priors.rows, priors.presence(answers, consensus.presence(), known), predictions, consensus
        )

    def _pools(
        self, number: int, askable: dict[str, list[str]], outlook: Outlook
    ) -> dict[str, tuple[Sequence[str], Pool]]:
        priors = self._priors(number, self._answers(self._store.responses()))
        predictions, presence = outlook.predictions, outlook.presence
        pools: dict[str, tuple[Sequence[str], Pool]] = {}
        for category, names in askable.items():
            rows = [priors.rows[name] for name in names]
            found = (predictions.get((name, category)) for name in names)
            margins = np.array([boxes[0].margin if boxes else np.nan for boxes in found])
            likely = presence[category][rows]
            verdicts = outlook.consensus.verdicts.items()
            is_new = not any(verdict.objects for key, verdict in verdicts if key[1] == category)
            if is_new and self._pile and self._pile.serves(category):
                likely = by_rank(names, category, number, self._candidates(number))
            pools[category] = names, Pool(margins, likely)
        return pools

    # Annotate

    @cached_property
    def _imported(self) -> dict[Key, Sequence[Prediction]]:
        return dict(self._store.predictions(PredictionSource.IMPORTED))

    @cached_property
    def _suggester(self) -> Suggester | None:
        settings = self._settings
        if not settings.suggest:
            return None
        wordings = {category: wording(settings, category) for category in self._categories}
        return Suggester(self._networks.open_vocabulary, settings.model_patches, wordings)

    def _batch(self, able: Capabilities, number: int) -> Batch:
        requests, suggestions = self._requests(), {}
        if able.owner:
            keys = [key for one in requests if one.open for key in one.task.keys]
            suggestions = {
                **self._predict(keys),
                **{key: self._imported[key] for key in keys if key in self._imported},
            }
        about = {category: self._settings.about.get(category, About()) for category in self._categories}
        answers = self._answers(self._store.responses())
        batch = make_batch(number, requests, answers, about, self._store.bans(), suggestions)
        if able.owner and self._suggester:
            trained = self._predictor.model.categories if self._predictor.model else ()
            wanted = (key for key in keys if key not in suggestions and key[1] not in trained)
            self._suggester.want({key: self._store.photo_file(key[0]) for key in wanted})
            batch = replace(batch, suggestions=ChainMap(dict(batch.suggestions), self._suggester.boxes))
        return replace(batch, checks=()) if able.owner else batch

    def _annotate(self, crowd: Crowd, number: int) -> Outcome:
        """Fill the open requests, and renew those that are not settled, until none is open."""
        store, able = self._store, crowd.capabilities
        limits = store.round_limits()[number]
        while any(one.open and one.round <= number for one in self._requests()):
            check_paused()
            batch = self._batch(able, number)
            if (outcome := crowd.ask(batch)) is not Outcome.DONE:
                return outcome
            responses = store.responses()
            if not able.people and batch.requests and not any(one.bought for one in responses):
                example = batch.requests[0].task.keys[0][0]
                raise PartloopError(f"{self._settings.crowd} names none of the photos, such as {example}")
            merged = self._merge(number, responses)
            careless = {name for name, record in merged.consensus.workers.items() if record.careless}
            careless |= careless_workers(responses)
            more = []
            closed = [replace(one, open=one.open and one.round > number) for one in self._requests()]
            tally = plan.Tally.of(responses, closed)
            if any(one.round == number for one in tally.sheets):
                answers = self._answers(responses)
                priors = self._priors(number, answers)
                presence = priors.presence(answers, merged.consensus.presence(), {})
                questions = self._questions(
                    able, number, tally, Outlook(priors.rows, presence, {}, merged.consensus)
                )
                questions.follow_up()
                more = questions.requests
            if not more and plan.asks_until_settled(self._settings, able):
                more = plan.plan_wave(number, limits, merged.consensus, tally)
            with store.transaction():
                store.close_requests(number)
                store.save_requests(more, number)
                store.save_bans(careless)
                if able.interactive:  # The next round is planned from these, before this one trains.
                    store.save_labels(merged)
        return Outcome.DONE

    # Merge

    @property
    def _patches(self) -> int:
        model = self._predictor.model
        return model.patches if model and self._is_deep else DEFAULT_PATCHES

    def _predict(self, keys: Iterable[Key]) -> Predictions:
        return self._predictor.predict(keys, self._path)

    def _priors(self, number: int, answers: Sequence[Answer]) -> Priors:
        """For the candidates so far and whatever the owner imported. It is kept while those stay the same."""
        candidates = self._candidates(number)
        names = [*dict.fromkeys([*(name for name, _ in candidates), *(answer.image for answer in answers)])]
        owned = ((one.image, one.category) for one in answers if one.worker == OWNER)
        asked = (key for one in self._requests() if one.round <= number for key in one.task.keys)
        tiled = {*newest(candidates), *newest(dict.fromkeys([*owned, *asked]))}
        inputs = names, candidates, tiled, self._patches
        if self._last_priors is None or self._last_priors[0] != inputs:
            embeddings = None
            tiles: dict[str, Tiles] = {}
            if self._embedder and names:
                paths = {name: self._path(name) for name in names}
                embeddings, tiles = self._embedder.describe(paths, tiled, self._patches)
            self._last_priors = inputs, Priors(self._categories, names, candidates, embeddings, tiles)
        return self._last_priors[1]

    def _votes(self, number: int) -> Predictions:
        asked = (key for one in self._requests() if one.round <= number for key in one.task.keys)
        return self._predict(asked) if self._options.is_weighted else {}

    def _merge(self, number: int, responses: Sequence[Response]) -> MergedLabels:
        """The same responses are merged only once with the same priors and model."""
        priors = self._priors(number, self._answers(responses))
        inputs = len(responses), priors, self._predictor
        if self._last_merge is None or self._last_merge[0] != inputs:
            self._last_merge = inputs, merge(responses, self._options, priors, self._votes(number))
        return self._last_merge[1]

    def _side_labels(self, merged: MergedLabels) -> dict[Key, bool]:
        """Whether photos hold the categories that they were labelled for, but not chosen for."""
        verdicts = merged.consensus.verdicts
        keys = (key for one in self._requests() if one.task.kind is Kind.PHOTO for key in one.task.keys[1:])
        return {key: bool(verdicts[key].objects) for key in keys if key in verdicts}

    def _training_set(self, number: int, merged: MergedLabels, answers: Sequence[Answer]) -> Labels:
        priors, presence = self._priors(number, answers), None
        if screened := self._settings.negatives == "screened":
            predictions = self._predict(product(newest(priors.candidates), self._categories))
            presence = priors.presence(answers, merged.consensus.presence(), predictions)
        assumed = assumed_negatives(priors, presence, self._side_labels(merged))
        return label_set(
            self._categories,
            unlabelled(self._photos.values(), self._project.photo_folder),
            merged,
            self._store.ignored_regions(),
            assumed={key for key in assumed if not self._is_unsorted(key[0])},
            screened=screened,
        )

    # Train

    @cached_property
    def _trainer(self) -> Trainer:
        settings = self._settings
        return Trainer(
            settings.features,
            backbone=self._backbone,
            cache=self._cache,
            seed=settings.seed,
            threads=self._threads,
        )

    @cached_property
    def _teacher(self) -> Trainer:
        return Trainer(
            "deep", context=False, cache=self._cache, seed=self._settings.seed, threads=self._threads
        )

    def _taught(self, number: int, labels: Labels, merged: MergedLabels) -> Sequence[LabelledPhoto]:
        if self._settings.features != "fast":
            return ()
        photos = (self._photos[name] for name in dict.fromkeys(newest(self._candidates(number))))
        unasked = unlabelled(photos, self._project.photo_folder)
        return teach_unlabelled(self._teacher, labels, unasked, merged.consensus.verdicts)

    def _load_model(self) -> None:
        """Always the stored one, so that a resumed run sees what an undisturbed one does."""
        self._record = record = self._store.newest_model()
        model = publish_model(self._project, record)
        # A model that has seen test photos must not pass on what it learnt, by a warm start or by its votes.
        is_clean = set(self._test_photos) <= set(record.inputs.test_photos)
        if record.inputs.features != self._features or not is_clean:
            model = None
        elif model:  # Its network's file may have moved with the project.
            model = Model(model.core, self._backbone)
        held_out = self._store.predictions(PredictionSource.HELD_OUT) if model else {}
        self._predictor = Predictor(model, held_out, self._cache, self._threads)

    def _model_inputs(self, responses: Sequence[Response] | None = None) -> ModelInputs:
        """Those of a model trained now."""
        settings = self._settings
        return replace(
            ModelInputs.counting(self._store.responses() if responses is None else responses),
            features=self._features,
            settings=label_settings(
                self._categories, settings.consensus, settings.min_tasks, settings.negatives
            ),
            test_photos=self._test_photos,
            test=self._inputs.test_digest,
        )

    def _catch_up(self, with_bought: bool) -> None:
        """Train again if labels or settings changed outside a round, so that the model is never stale."""
        last, now = self._record.inputs, self._model_inputs()
        if not with_bought:
            now = replace(now, bought=last.bought)
        if last.test is None:
            now = replace(now, test=None)
        is_lost = bool(self._record.file) and self._predictor.model is None
        if (now != last or is_lost) and (now.given or now.bought):
            log.info("Training on the newest labels.")
            self._train(len(self._store.rounds()), is_new_round=False)
            if (scores := self._record.scores) and not scores.unscored:
                log.info(
                    "The model now has F %.3f and AP50 %.3f, by %s.",
                    scores.f,
                    scores.ap50,
                    scores.measured_by,
                )

    def _train(self, number: int, is_new_round: bool) -> None:
        """Outside a round, the new scores replace the last round's only if they are measured the same way."""
        project, store, test = self._project, self._store, self._inputs.test
        responses, cents = store.responses(), Statement.of(store.payments(), (), ()).spent
        merged = self._merge(number, responses)
        votes = {key: found for key, found in self._votes(number).items() if key in merged.consensus.verdicts}
        labels = self._training_set(number, merged, self._answers(responses))
        easy, taught = overrepresented(responses), self._taught(number, labels, merged)
        trained = train(self._trainer, labels, self._categories, self._predictor.model, test, easy, taught)
        summary = sum_up(
            number, self._categories, labels, responses, cents, trained, self._inputs.test_digest
        )
        last = None if is_new_round else next(reversed(store.rounds()), None)
        if last:
            summary = with_spending_of(last, summary)
        file, checksum, analysis = "", "", None
        if trained:
            name = f"round-{number}" if is_new_round else f"round-{number}-update-{self._record.id + 1}"
            file, checksum = save_model(project, trained.model, name)
            analysis = analyse(trained.tested or trained.estimated).to_json(project.folder)
        record = ModelRecord(file, checksum, self._model_inputs(responses), summary)
        with store.transaction():
            store.save_labels(merged)
            store.save_predictions(PredictionSource.VOTES, votes)
            store.save_predictions(PredictionSource.HELD_OUT, trained.held_out if trained else {})
            store.add_model(record, analysis)
            if is_new_round or (last and last.basis == summary.basis):
                store.finish_round(summary)
        self._load_model()
