"""scikit-learn's own tests of an estimator."""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from sqlnb.sklearn import NaiveBayesClassifier


@pytest.mark.slow
@parametrize_with_checks([NaiveBayesClassifier()])
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_column_names_are_checked():
    check_dataframe_column_names_consistency("NaiveBayesClassifier", NaiveBayesClassifier())
