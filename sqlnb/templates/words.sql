WITH
-- each word over all classes; the empty word counts the documents
word_totals AS (
  SELECT fold, feature, word, SUM(n) AS word_total, SUM(documents) AS word_documents
  FROM :counts AS counts
  WHERE word <> ''
  GROUP BY fold, feature, word
),
ranked_words AS (
  SELECT fold, feature, word, word_total, word_documents, :place AS place
  FROM word_totals
),
vocabulary AS (
  SELECT fold, feature, word, word_total
  FROM ranked_words
  WHERE :is_kept
),
sizes AS (
  SELECT fold, feature, COUNT(*) AS vocabulary_size, SUM(word_total) AS grand_total
  FROM vocabulary
  GROUP BY fold, feature
),
-- a word outside the vocabulary keeps its counts, and has no total
marked AS (
  SELECT counts.fold AS fold, counts.feature AS feature, counts.word AS word, counts.class AS class,
    counts.n AS word_count, counts.documents AS documents, vocabulary.word_total AS word_total
  FROM :counts AS counts
  LEFT JOIN vocabulary
    ON vocabulary.fold = counts.fold AND vocabulary.feature = counts.feature
    AND vocabulary.word = counts.word
),
class_totals AS (
  SELECT fold, feature, class,
    SUM(CASE WHEN :is_known THEN word_count ELSE 0 END) AS class_total,
    SUM(CASE WHEN word = '' THEN word_count ELSE 0 END) AS class_documents
  FROM marked
  GROUP BY fold, feature, class
)
SELECT marked.fold AS fold, marked.feature AS feature, marked.word AS word, marked.class AS class,
  marked.word_count AS n, marked.documents AS documents,
  CASE WHEN :is_known THEN :p END AS p,
  CASE WHEN :is_known THEN :present - :per_word END AS lift
FROM marked
JOIN class_totals
  ON class_totals.fold = marked.fold AND class_totals.feature = marked.feature
  AND class_totals.class = marked.class
LEFT JOIN sizes ON sizes.fold = marked.fold AND sizes.feature = marked.feature
WHERE marked.word <> ''
