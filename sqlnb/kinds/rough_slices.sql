WITH
-- About the width of the number's slice. It is quicker to find than the exact one.
sized AS (
  SELECT fold, class, amount, x,
    EXP(FLOOR(LN(ABS(x) + 1e-300) * 0.4342944819032518e0 - 2) * 2.302585092994046e0) AS width
  FROM :cells AS cells
),
placed AS (
  SELECT fold, class, amount, x, width, x / width AS widths, FLOOR(x / width) + 0.5e0 AS middle
  FROM sized
),
-- A number that is close to an edge might be on either side, so it is put only with its equals.
centred AS (
  SELECT fold, class, amount, x,
    CASE WHEN ABS(widths - middle) < 0.499999e0 THEN middle * width ELSE x END AS centre
  FROM placed
),
summed AS (
  SELECT fold, class, centre, :rows AS size, SUM(:first) AS distances, SUM(:second) AS squares
  FROM centred
  GROUP BY fold, class, centre
)
SELECT fold, class, size AS amount, :feature AS feature,
  centre + distances / CAST(size AS DOUBLE) AS x,
  squares - distances * distances / CAST(size AS DOUBLE) AS spread
FROM summed
