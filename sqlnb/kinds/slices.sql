WITH
-- A slice is 10^tens wide. Near a power of ten, the small shift picks the width that gives the same
-- slice on either side, so an engine's last digits of LN decide nothing. The bounds are written with
-- CASE, which is quicker than GREATEST and LEAST.
sized AS (
  SELECT fold, feature, class, amount, x,
    CASE WHEN x > :largest THEN :largest WHEN x < -:largest THEN -:largest ELSE x END AS bounded,
    CASE WHEN ABS(x) < :least THEN -:most WHEN ABS(x) > :largest THEN :most
      ELSE FLOOR(LN(ABS(x)) / 2.302585092994046e0 + CASE WHEN x < 0 THEN 1e-4 ELSE -1e-4 END) - 2
    END AS tens
  FROM :cells AS cells
  WHERE x IS NOT NULL
),
-- Whole powers of ten are exact, and fractions such as 0.1 are not.
scaled AS (
  SELECT fold, feature, class, amount, x, bounded, tens,
    CASE WHEN tens < 0 THEN FLOOR(POWER(1e1, -tens) + 0.5e0) ELSE 1 END AS up,
    CASE WHEN tens > 0 THEN FLOOR(POWER(1e1, tens) + 0.5e0) ELSE 1 END AS down
  FROM sized
),
rounded AS (
  SELECT fold, feature, class, amount, x, bounded, tens, up, down,
    FLOOR(bounded * up / down + 0.5e0) AS nearest
  FROM scaled
),
-- The nearest edge is compared with the number, just as a cut is when a row is scored.
edges AS (
  SELECT fold, feature, class, amount, tens, up, down, nearest,
    CASE WHEN nearest * down / up > bounded THEN 1 ELSE 0 END AS is_under,
    CASE WHEN ABS(x) < 1e-100 THEN 0 ELSE x END AS measured
  FROM rounded
),
placed AS (
  SELECT fold, feature, class, amount, measured, CAST(tens AS INTEGER) AS places,
    CAST(nearest - is_under AS INTEGER) AS digits, (nearest - is_under) * down / up AS edge
  FROM edges
)
SELECT fold, feature, class, places, digits, MIN(edge) AS slice_low, SUM(amount) AS slice_rows,
  SUM(CAST(amount AS DOUBLE) * (measured - edge)) AS slice_offsets,
  SUM(CAST(amount AS DOUBLE) * (measured - edge) * (measured - edge)) AS slice_squares
FROM placed
GROUP BY fold, feature, class, places, digits
