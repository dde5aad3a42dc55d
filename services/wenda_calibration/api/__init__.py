"""The calibration service's interface for the console and the CLI.

Each name is imported on first use, so only a caller that computes in its own process loads the estimators.
"""

# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from wenda_runtime.lazy_exports import build_lazy_getattr

if TYPE_CHECKING:
    from wenda_bank.prediction_repository import load_item_predictions
    from wenda_calibration.analysis.neural_estimates import NeuralAnalysisResult
    from wenda_calibration.analysis.pipeline import analyze_scores
    from wenda_calibration.analysis_result import AnalysisResult
    from wenda_calibration.api.offline import analyze_with_networks, read_calibration_input
    from wenda_calibration.api.removal import (
        delete_bank_results,
        delete_exam_papers,
        find_graded_item_ids,
        has_exam_results,
    )
    from wenda_calibration.api.reports import render_sitting_report, write_sitting_report
    from wenda_calibration.api.sittings import (
        ItemHistoryEntry,
        SittingSummary,
        accept_and_calibrate_sitting,
        accept_sitting,
        clear_item,
        close_and_calibrate_sitting,
        close_sitting,
        list_sittings,
        load_item_history,
        load_sitting_result,
        withdraw_and_recalibrate_sitting,
        withdraw_sitting,
    )
    from wenda_calibration.api.stored_results import (
        RescorableSitting,
        list_rescorable_sittings,
        load_absentees,
        rescore_sitting,
    )
    from wenda_calibration.client import PreparedUpload, prepare_upload, store_upload, wait_for_calibration
    from wenda_calibration.events import (
        QUEUES,
        ItemsCalibrated,
        ResultsAccepted,
        ResultsGraded,
        ResultsRejected,
        SittingHold,
        SittingWithdrawn,
    )
    from wenda_calibration.item_prediction.job import predict_bank
    from wenda_calibration.item_prediction.model_selection import ESTIMATORS
    from wenda_calibration.ml.estimators import HiddenSizeRule, MlpEstimator, ModelTreeEstimator
    from wenda_calibration.report.files import write_report
    from wenda_calibration.report.question_labels import QuestionLabels
    from wenda_calibration.report.report_data import ReportData
    from wenda_calibration.sittings.senders import delete_sitting_senders, transfer_shared_sittings
    from wenda_calibration.sittings.state_repository import load_negative_discrimination_editions
    from wenda_calibration.table_prediction.dataset import read_dataset
    from wenda_calibration.table_prediction.predictor import TablePrediction, fit_and_predict
else:
    __getattr__ = build_lazy_getattr(__name__)
