WITH
-- Lists are quicker than an aggregate for each class. A fold may lack a class.
by_value AS (
  SELECT fold_place, feature, value, LIST(class_index) AS classes, LIST(term) AS terms,
    SUM(CASE WHEN class_index = 1 THEN term ELSE 0 END) AS first_term
  FROM :terms AS terms
  GROUP BY fold_place, feature, value
),
-- place 1 is for a value that was never seen
value_terms AS (
  SELECT fold_place, feature,
    DENSE_RANK() OVER (PARTITION BY feature ORDER BY value ASC) + 1 AS place, :relative
  FROM by_value
),
combinations AS (
  SELECT members.*, UNNEST(RANGE(size * :folds)) AS turn
  FROM :members AS members
)
SELECT start + turn AS counter, COUNT(value_terms.place) AS found, :sums
FROM combinations
LEFT JOIN value_terms
  ON value_terms.feature = combinations.feature
  AND value_terms.fold_place = DIVIDE(turn, size) + 1
  AND value_terms.place = DIVIDE(turn, stride) % places + 1
GROUP BY start + turn
