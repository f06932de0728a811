WITH
by_class AS (
  SELECT fold, label, SUM(negatives * (true_positives - positives / 2)) AS won,
    SUM(positives) AS class_rows
  FROM :curve AS curve
  GROUP BY fold, label
  HAVING SUM(positives) > 0
),
-- Each row is a positive of one class, so a class's negatives are all the other classes' positives.
shares AS (
  SELECT fold, won / NULLIF(class_rows * (SUM(class_rows) OVER (PARTITION BY fold) - class_rows), 0)
    AS share
  FROM by_class
)
SELECT fold, AVG(share) AS roc_auc
FROM shares
GROUP BY fold
