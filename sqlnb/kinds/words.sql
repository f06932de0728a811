WITH
sizes AS (
  SELECT fold, feature, COUNT(DISTINCT word) AS vocabulary_size
  FROM :marked AS marked
  WHERE :is_known
  GROUP BY fold, feature
),
-- the empty word counts the documents
class_totals AS (
  SELECT fold, feature, class,
    SUM(CASE WHEN :is_known THEN word_count ELSE 0 END) AS class_total,
    SUM(CASE WHEN word = '' THEN word_count ELSE 0 END) AS class_documents
  FROM :marked AS marked
  GROUP BY fold, feature, class
),
totals AS (
  SELECT class_totals.fold AS fold, class_totals.feature AS feature, class, class_total,
    class_documents, vocabulary_size,
    SUM(class_total) OVER (PARTITION BY class_totals.fold, class_totals.feature) AS grand_total
  FROM class_totals
  LEFT JOIN sizes ON sizes.fold = class_totals.fold AND sizes.feature = class_totals.feature
)
SELECT marked.fold AS fold, marked.feature AS feature, marked.word AS word, marked.class AS class,
  marked.word_count AS n, marked.documents AS documents,
  CASE WHEN :is_known THEN :p END AS p,
  CASE WHEN :is_known THEN :present - :per_word END AS lift
FROM :marked AS marked
JOIN totals
  ON totals.fold = marked.fold AND totals.feature = marked.feature AND totals.class = marked.class
WHERE marked.word <> ''
