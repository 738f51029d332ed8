"""What a user would otherwise run."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OrdinalEncoder


def split_columns(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    numeric = list(frame.select_dtypes("number"))
    return [name for name in frame if name not in numeric], numeric


def _binner() -> KBinsDiscretizer:
    return KBinsDiscretizer(20, encode="ordinal", quantile_method="averaged_inverted_cdf")


def binning_pipeline() -> Any:
    return make_pipeline(_binner(), CategoricalNB())


def table_pipeline(frame: pd.DataFrame) -> Any:
    strings, numeric = split_columns(frame)
    gap_first = FunctionTransformer(lambda codes: codes + 1)
    encode = make_column_transformer(
        (make_pipeline(OrdinalEncoder(encoded_missing_value=-1), gap_first), strings),
        (_binner(), numeric),
    )
    return make_pipeline(encode, CategoricalNB())


def _ordinal(frame: pd.DataFrame) -> tuple[Any, list[int]]:
    """An encoder for trees, and the places of the categorical columns in what it gives."""
    strings, numeric = split_columns(frame)
    encoder = make_column_transformer(
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan), strings),
        ("passthrough", [name for name in numeric if frame[name].notna().any()]),  # or it fails
    )
    return encoder, list(range(len(strings)))


def boosting(frame: pd.DataFrame, y: Any) -> Any:
    """Regularised, since at its defaults its log-loss is poor wherever a class is rare."""
    encoder, categorical = _ordinal(frame)
    model = HistGradientBoostingClassifier(
        categorical_features=categorical or None,
        l2_regularization=1,
        early_stopping=bool(pd.Series(y).value_counts().min() > 1),  # which splits every class
        max_iter=500,
        random_state=0,
    )
    return make_pipeline(encoder, model)


def lightgbm(frame: pd.DataFrame, y: Any) -> tuple[Any, np.ndarray]:
    """A booster of the default size, and the frame as it takes it."""
    from lightgbm import LGBMClassifier

    encoder, categorical = _ordinal(frame)
    coded = np.asarray(encoder.fit_transform(frame), np.float64)
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(coded, y, categorical_feature=categorical)
    return model.booster_, coded


def onnx_session(model: Any, example: np.ndarray) -> Callable[[np.ndarray], Any]:
    """Labels only, on one thread."""
    import onnxruntime
    from skl2onnx import to_onnx

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    graph = to_onnx(model, example, options={"zipmap": False}, target_opset=17)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
    return lambda X: session.run(["label"], {"X": X})[0]


class Daal4pyMultinomial:
    """Intel's multinomial naive Bayes, on one thread. The labels are 0, 1, 2 and so on."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Daal4pyMultinomial":
        import daal4py

        daal4py.daalinit(1)
        n_classes = int(y.max()) + 1
        training = daal4py.multinomial_naive_bayes_training(n_classes)
        self._model = training.compute(X, y[:, None].astype(np.float64)).model
        self._prediction = daal4py.multinomial_naive_bayes_prediction(n_classes)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._prediction.compute(X, self._model).prediction[:, 0]
