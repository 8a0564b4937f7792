"""The tasks of one target in one input."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.data import CalibrantError
from calibrant.data.messages import Option
from calibrant.study.design.auxiliary_folds import AuxiliaryFolds, build_auxiliary_folds
from calibrant.study.design.candidates import PreprocessingBranch, SearchSpace
from calibrant.study.design.outer_folds import Fold, FoldSet, build_final_fold, build_fold_set
from calibrant.study.design.target_dataset import TargetDataset
from calibrant.study.execute.task import Task, TestTunedTask
from calibrant.study.spec.schema import Study

# A kernel model holds its training spectra. Past this total, only the chosen models are kept,
# at the price of fitting them again.
_MAX_MODEL_BYTES = 100e6
_MAX_AUXILIARY_MEMBERS = 3


@dataclass(frozen=True, eq=False)
class Plan:
    """Creates the tasks of one target dataset. ``index`` numbers the plans of a study."""

    index: int
    target_data: TargetDataset
    space: SearchSpace
    study: Study

    @cached_property
    def fold_sets(self) -> list[FoldSet]:
        """The folds for the true references, followed by those for each permutation."""
        count = 1 + self.study.validation.permutations
        return [
            build_fold_set(self.target_data, self.study, permutation)
            for permutation in range(count)
        ]

    @cached_property
    def final_fold(self) -> Fold:
        return build_final_fold(self.target_data, self.study)

    @cached_property
    def _can_keep_all_models(self) -> bool:
        return (
            self.target_data.calibration.X.nbytes * len(self.space.candidates) <= _MAX_MODEL_BYTES
        )

    @cached_property
    def _sensitivity_folds(self) -> list[Fold]:
        """The folds whose tasks also compute each model's sensitivity to each band."""
        folds = [fold for key, fold in self.fold_sets[0].folds.items() if key[:-1] == (0,)]
        return self.target_data.target_type.finalizer.select_sensitivity_folds(folds)

    def iter_tasks(self) -> Iterator[Task]:
        """Yield every task that must finish before the final model can be selected."""
        yield from self.make_test_tuned_tasks()
        yield from self.make_fold_tasks(self.final_fold)
        for fold_set in self.fold_sets:
            for fold in fold_set.folds.values():
                yield from self.make_fold_tasks(fold)

    def make_fold_tasks(self, fold: Fold) -> list[Task]:
        """Return a task for each branch in ``fold``."""
        return [self._make_task(fold, branch) for branch in self.space.branches]

    def make_warmup_task(self) -> Task:
        """Return a short task that compiles the kernels which most other tasks need."""
        branch = self.space.branches[0]
        return self._make_task(self.final_fold, replace(branch, models=branch.models[:1]))

    def make_final_model_task(self, index: int) -> tuple[Task, int]:
        """Return the task that fits the final model of candidate ``index``, and the model's index
        in it.
        """
        candidate = self.space.candidates[index]
        branch, model_index = self.space.branches[candidate.branch_index], candidate.model_index
        # Centres are replaced in a separate task, so that only selected candidates incur the cost.
        replaces_centres = getattr(candidate.model.factory, "has_score_kernel", False)
        if replaces_centres or not self._can_keep_all_models:
            branch, model_index = replace(branch, models=(candidate.model,)), 0
        task = self._make_task(self.final_fold, branch)
        return replace(task, keeps_models=True, replaces_centres=replaces_centres), model_index

    @cached_property
    def auxiliary_folds(self) -> list[AuxiliaryFolds]:
        return build_auxiliary_folds(self.target_data, self.study)

    def select_auxiliary_members(self, members: list[int]) -> list[int]:
        """Return the members with the largest weights, which approximate a blend in auxiliary
        folds.
        """
        return members[:_MAX_AUXILIARY_MEMBERS]

    def make_auxiliary_tasks(self, members: list[int]) -> list[Task]:
        folds = [fold for fold_set in self.auxiliary_folds for fold in fold_set.folds]
        return [
            self.make_candidate_task(fold, index)
            for fold in folds
            for index in self.select_auxiliary_members(members)
        ]

    def make_candidate_task(self, fold: Fold, index: int) -> Task:
        """Return a task for candidate ``index`` alone, without the other models of its branch."""
        candidate = self.space.candidates[index]
        branch = replace(self.space.branches[candidate.branch_index], models=(candidate.model,))
        return self._make_task(fold, branch)

    def make_test_tuned_tasks(self) -> list[Task]:
        """Return a task for each branch if the study follows a paper that tunes on the test set."""
        target_data, paper, final = self.target_data, self.study.paper, self.final_fold
        if paper.follow and not target_data.has_test:
            raise CalibrantError(
                t"Following the paper needs a test set. "
                t"Give {Option('test')} or {Option('split')}.",
                code="paper_needs_test_set",
                option="test",
            )
        if not paper.follow or paper.practice != "tune_on_test":
            return []
        rows, test = target_data.rows[target_data.test], target_data.test_set
        train, y = np.concatenate([final.train, rows]), np.concatenate([final.y, test.y])
        fold = Fold("paper", train, y, final.index.concatenate(test.index), rows)
        return [
            TestTunedTask(self.index, target_data.input.name, fold, branch, self.study.seed)
            for branch in self.space.branches
        ]

    def _make_task(self, fold: Fold, branch: PreprocessingBranch) -> Task:
        is_final = fold is self.final_fold
        name, seed = self.target_data.input.name, self.study.seed
        return Task(
            self.index,
            name,
            fold,
            branch,
            seed,
            is_final,
            is_final and self._can_keep_all_models,
            fold in self._sensitivity_folds,
        )
