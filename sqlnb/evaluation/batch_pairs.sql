WITH
spans AS (
  SELECT label, MIN(log_odds) AS lowest, MAX(log_odds) AS highest
  FROM :kept AS kept
  WHERE positives > 0
  GROUP BY label
),
-- Most negatives are below all of a class's positives. Given one value, they need no sorting.
batch_negatives AS MATERIALIZED (
  SELECT :parts, label, log_odds, SUM(negatives) AS negatives
  FROM (
    SELECT :parts, batch.label AS label, negatives,
      CASE WHEN log_odds < lowest THEN -1e251 WHEN log_odds > highest THEN 1e251 ELSE log_odds END
        AS log_odds
    FROM :batch AS batch
    JOIN spans ON spans.label = batch.label
  ) AS clamped
  GROUP BY :parts, label, log_odds
)
SELECT :parts, label, log_odds, 0 AS positives, negatives
FROM batch_negatives
UNION ALL
SELECT :parts, label, log_odds, positives, 0 AS negatives
FROM :kept AS kept
WHERE positives > 0
