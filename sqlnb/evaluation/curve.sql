WITH
-- The rows are ranked within bands of log odds, so that no window has to hold all of them.
points AS (
  SELECT fold, label, log_odds, MAX(ranked.probability) AS probability,
    CAST(SUM(ranked.positives) AS DOUBLE) AS positives,
    CAST(SUM(ranked.negatives) AS DOUBLE) AS negatives,
    CAST(FLOOR(20 * GREATEST(-1000, LEAST(1000, log_odds))) AS INTEGER) AS band
  FROM :ranked AS ranked
  GROUP BY fold, label, log_odds
),
band_totals AS (
  SELECT fold, label, band, SUM(positives) AS band_positives, SUM(negatives) AS band_negatives
  FROM points
  GROUP BY fold, label, band
),
bands AS (
  SELECT fold, label, band,
    SUM(band_positives) OVER (PARTITION BY fold, label ORDER BY band DESC) - band_positives
      AS positives_above,
    SUM(band_negatives) OVER (PARTITION BY fold, label ORDER BY band DESC) - band_negatives
      AS negatives_above
  FROM band_totals
)
SELECT points.fold AS fold, points.label AS label, probability,
  points.positives AS positives, points.negatives AS negatives,
  positives_above + SUM(points.positives) OVER (
    PARTITION BY points.fold, points.label, points.band
    ORDER BY log_odds DESC ROWS UNBOUNDED PRECEDING
  ) AS true_positives,
  negatives_above + SUM(points.negatives) OVER (
    PARTITION BY points.fold, points.label, points.band
    ORDER BY log_odds DESC ROWS UNBOUNDED PRECEDING
  ) AS false_positives
FROM points
JOIN bands ON bands.fold = points.fold AND bands.label = points.label AND bands.band = points.band
