WITH
-- Each class is ranked against the rest. A positive and a negative that are tied count half.
by_class AS (
  SELECT fold, label,
    SUM(negatives * (true_positives - positives / 2)) / NULLIF(SUM(positives) * SUM(negatives), 0)
      AS area,
    SUM(positives * true_positives / (true_positives + false_positives)) / NULLIF(SUM(positives), 0)
      AS mean_precision
  FROM :curve AS curve
  GROUP BY fold, label
)
SELECT fold, AVG(area) AS roc_auc,
  MAX(CASE WHEN :is_positive THEN mean_precision END) AS average_precision
FROM by_class
GROUP BY fold
