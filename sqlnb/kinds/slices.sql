WITH
-- A slice is 10^tens wide. Near a power of ten, the small shift picks the width that gives the same
-- slice on either side, so an engine's last digits of LN decide nothing. The bounds are written with
-- CASE, which is quicker than GREATEST and LEAST.
sized AS (
  SELECT fold, feature, class, :amounts, x,
    CASE WHEN x > :largest THEN :largest WHEN x < -:largest THEN -:largest ELSE x END AS bounded,
    CASE WHEN ABS(x) < :least THEN -:most WHEN ABS(x) > :largest THEN :most
      ELSE FLOOR(LN(ABS(x)) / 2.302585092994046e0 + CASE WHEN x < 0 THEN 1e-4 ELSE -1e-4 END) - 2
    END AS tens
  FROM :cells AS cells
  WHERE x IS NOT NULL
),
scaled AS (
  SELECT fold, feature, class, :amounts, x, bounded, tens,
    :up AS up, :down AS down
  FROM sized
),
rounded AS (
  SELECT fold, feature, class, :amounts, x, bounded, tens, up, down,
    FLOOR(bounded * up / down + 0.5e0) AS nearest
  FROM scaled
),
-- The nearest edge is compared with the number, just as a cut is when a row is scored. If it lies
-- above, the slice starts one lower.
placed AS (
  SELECT fold, feature, class, :amounts, tens, up, down,
    nearest + FLOOR(SIGN(bounded - nearest * down / up) * 0.5e0) AS steps,
    CASE WHEN ABS(x) < 1e-100 THEN 0 ELSE x END AS measured
  FROM rounded
),
edges AS (
  SELECT fold, feature, class, :amounts, tens, steps, steps * down / up AS edge,
    measured - steps * down / up AS above
  FROM placed
)
SELECT fold, feature, class, CAST(tens AS INTEGER) AS places, CAST(steps AS INTEGER) AS digits,
  MIN(edge) AS slice_low, SUM(amount) AS slice_rows,
  SUM(CAST(amount AS DOUBLE) * above) AS slice_offsets,
  SUM(:squares) AS slice_squares
FROM edges
GROUP BY fold, feature, class, tens, steps
