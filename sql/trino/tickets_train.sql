-- Trains the Naive Bayes model "tickets" on "tickets_train", to predict "topic". Written by sqlnb for trino.
-- Categorical features: "channel".
-- Multinomial features: "message".
-- Run it again to retrain: new values and classes need no new export.

-- If the schema exists and you may not create schemas, leave out the CREATE SCHEMA.
CREATE SCHEMA IF NOT EXISTS "nb";

-- Count the rows of each class.
DROP TABLE IF EXISTS "nb"."tickets_new_class_counts";

CREATE TABLE "nb"."tickets_new_class_counts" AS
WITH labels AS (
  SELECT CAST(source."topic" AS VARCHAR) AS class FROM "tickets_train" AS source
)
SELECT class, CAST(COUNT(*) AS BIGINT) AS n FROM labels WHERE class IS NOT NULL GROUP BY class;

-- Count the categorical features in each class.
DROP TABLE IF EXISTS "nb"."tickets_new_categorical_counts";

CREATE TABLE "nb"."tickets_new_categorical_counts" AS
WITH labelled AS (
  SELECT source."channel" AS f_channel, CAST(source."topic" AS VARCHAR) AS class
  FROM "tickets_train" AS source
  WHERE CAST(source."topic" AS VARCHAR) IS NOT NULL
), cells AS (  -- Each column becomes a row.
  SELECT class, 'channel' AS feature, CAST(f_channel AS VARCHAR) AS value FROM labelled
)
SELECT feature, value, class, CAST(COUNT(*) AS BIGINT) AS n
FROM cells
WHERE value IS NOT NULL
GROUP BY feature, value, class;

-- Count the multinomial features in each class.
DROP TABLE IF EXISTS "nb"."tickets_new_multinomial_counts";

CREATE TABLE "nb"."tickets_new_multinomial_counts" AS
WITH labelled AS (
  SELECT source."message" AS f_message, CAST(source."topic" AS VARCHAR) AS class
  FROM "tickets_train" AS source
  WHERE CAST(source."topic" AS VARCHAR) IS NOT NULL
), words_in_message AS (
  SELECT class, cell.token
  FROM labelled
  CROSS JOIN UNNEST(REGEXP_EXTRACT_ALL(LOWER(CAST(f_message AS VARCHAR)),
    '[\p{L}\p{N}_][\p{L}\p{N}_\p{M}\x{200c}\x{200d}]*[\p{L}\p{N}_\p{M}]')) AS cell(token)
)
SELECT 'message' AS feature, '' AS word, class, CAST(COUNT(*) AS BIGINT) AS n, CAST(NULL AS BIGINT) AS documents
FROM labelled
WHERE f_message IS NOT NULL
GROUP BY class
UNION ALL SELECT 'message' AS feature, token AS word, class, CAST(COUNT(*) AS BIGINT) AS n, CAST(NULL AS BIGINT) AS documents
FROM words_in_message
WHERE token <> ''
GROUP BY class, token;

-- Each class's rows (n) and probability (p).
DROP TABLE IF EXISTS "nb"."tickets_new_priors";

CREATE TABLE "nb"."tickets_new_priors" AS
SELECT class, n, CAST(n AS DOUBLE) / SUM(CAST(n AS DOUBLE)) OVER () AS p FROM "nb"."tickets_new_class_counts";

-- Each value in each class: p = (n + alpha) / (the class's rows + alpha x the column's values).
DROP TABLE IF EXISTS "nb"."tickets_new_likelihoods";

CREATE TABLE "nb"."tickets_new_likelihoods" AS
WITH seen AS (  -- Every value that was seen.
  SELECT DISTINCT feature, value FROM "nb"."tickets_new_categorical_counts" AS counts
), grid AS (  -- Every value with every class. Where the two never met, n is 0.
  SELECT seen.feature, seen.value, priors.class, CAST(COALESCE(counts.n, 0) AS BIGINT) AS n
  FROM seen
  CROSS JOIN "nb"."tickets_new_priors" AS priors
  LEFT JOIN "nb"."tickets_new_categorical_counts" AS counts
    ON counts.feature = seen.feature AND counts.value = seen.value AND counts.class = priors.class
)
SELECT
  feature, value, class, n,
  (CAST(n AS DOUBLE) + 1.0e0)
    / (CAST(SUM(n) OVER (PARTITION BY feature, class) AS DOUBLE)
      + 1.0e0 * COUNT(*) OVER (PARTITION BY feature, class)) AS p
FROM grid;

-- Each word's count (n) and probability (p) in each class that has it.
DROP TABLE IF EXISTS "nb"."tickets_new_words";

CREATE TABLE "nb"."tickets_new_words" AS
WITH word_totals AS (  -- each word over all classes; the empty word counts the documents
  SELECT feature, word, SUM(n) AS word_total, SUM(documents) AS word_documents
  FROM "nb"."tickets_new_multinomial_counts" AS counts
  WHERE word <> ''
  GROUP BY feature, word
), ranked_words AS (
  SELECT
    feature, word, word_total, word_documents,
    ROW_NUMBER() OVER (PARTITION BY feature ORDER BY CASE WHEN TRUE THEN word_total ELSE -1 END DESC, word ASC) AS place
  FROM word_totals
), vocabulary AS (
  SELECT feature, word, word_total FROM ranked_words WHERE place <= 30
), marked AS (  -- a word outside the vocabulary keeps its counts, and has no total
  SELECT
    counts.feature AS feature, counts.word AS word, counts.class AS class, counts.n AS word_count,
    counts.documents AS documents, vocabulary.word_total AS word_total
  FROM "nb"."tickets_new_multinomial_counts" AS counts
  LEFT JOIN vocabulary ON vocabulary.feature = counts.feature AND vocabulary.word = counts.word
), sizes AS (
  SELECT feature, COUNT(DISTINCT word) AS vocabulary_size
  FROM marked
  WHERE word_total IS NOT NULL
  GROUP BY feature
), class_totals AS (  -- the empty word counts the documents
  SELECT
    feature, class,
    SUM(CASE WHEN word_total IS NOT NULL THEN word_count ELSE 0 END) AS class_total,
    SUM(CASE WHEN word = '' THEN word_count ELSE 0 END) AS class_documents
  FROM marked
  GROUP BY feature, class
), totals AS (
  SELECT
    class_totals.feature AS feature, class, class_total, class_documents, vocabulary_size,
    SUM(class_total) OVER (PARTITION BY class_totals.feature) AS grand_total
  FROM class_totals
  LEFT JOIN sizes ON sizes.feature = class_totals.feature
)
SELECT
  marked.feature AS feature, marked.word AS word, marked.class AS class, marked.word_count AS n,
  marked.documents AS documents,
  CASE
    WHEN word_total IS NOT NULL THEN (CAST(word_count AS DOUBLE) + 1.0e0) / (CAST(class_total AS DOUBLE) + 1.0e0 * vocabulary_size)
  END AS p,
  CASE
    WHEN word_total IS NOT NULL
      THEN LN((CAST(word_count AS DOUBLE) + 1.0e0) / (CAST(class_total AS DOUBLE) + 1.0e0 * vocabulary_size))
        - LN((0 + 1.0e0) / (CAST(class_total AS DOUBLE) + 1.0e0 * vocabulary_size))
  END AS lift
FROM marked
JOIN totals ON totals.feature = marked.feature AND totals.class = marked.class
WHERE marked.word <> '';

-- What each known word, and each document, adds to each class's score.
DROP TABLE IF EXISTS "nb"."tickets_new_vocabularies";

CREATE TABLE "nb"."tickets_new_vocabularies" AS
WITH document_counts AS (
  SELECT feature, class, n AS class_documents, documents
  FROM "nb"."tickets_new_multinomial_counts" AS counts
  WHERE word = ''
), known_words AS (
  SELECT
    words.feature AS feature, words.word AS word, words.class AS class, words.n AS word_count,
    COALESCE(document_counts.class_documents, 0) AS class_documents
  FROM "nb"."tickets_new_words" AS words
  LEFT JOIN document_counts ON document_counts.feature = words.feature AND document_counts.class = words.class
  WHERE words.feature IN ('message') AND words.p IS NOT NULL
), vocabulary_sizes AS (
  SELECT feature, COUNT(DISTINCT word) AS size, SUM(word_count) AS total FROM known_words GROUP BY feature
), seen_by_class AS (
  SELECT feature, class, COUNT(*) AS seen, SUM(word_count) AS total, SUM(0) AS absent
  FROM known_words
  GROUP BY feature, class
), worded_features AS (
  SELECT DISTINCT feature FROM document_counts
), amounts AS (  -- every class, also one that has no word
  SELECT
    worded_features.feature AS feature, priors.class AS class,
    COALESCE(document_counts.class_documents, 0) AS class_documents,
    document_counts.documents AS documents,
    COALESCE(vocabulary_sizes.size, 0) AS vocabulary_size,
    COALESCE(vocabulary_sizes.total, 0) AS grand_total,
    COALESCE(seen_by_class.total, 0) AS class_total,
    COALESCE(seen_by_class.seen, 0) AS seen_words,
    COALESCE(seen_by_class.absent, 0) AS seen_absent
  FROM worded_features
  CROSS JOIN "nb"."tickets_new_priors" AS priors
  LEFT JOIN vocabulary_sizes ON vocabulary_sizes.feature = worded_features.feature
  LEFT JOIN document_counts
    ON document_counts.feature = worded_features.feature AND document_counts.class = priors.class
  LEFT JOIN seen_by_class ON seen_by_class.feature = worded_features.feature AND seen_by_class.class = priors.class
)
SELECT
  feature, class,
  CAST(class_documents AS BIGINT) AS n,
  documents, vocabulary_size,
  CASE
    WHEN vocabulary_size > 0 THEN LN((0 + 1.0e0) / (CAST(class_total AS DOUBLE) + 1.0e0 * vocabulary_size))
    ELSE 0
  END AS per_word,
  seen_absent + (vocabulary_size - seen_words) * 0.0e0 AS per_document
FROM amounts;

-- Stop here, and keep the earlier model, if any of these faults is found.
CREATE TABLE IF NOT EXISTS "nb"."models" (name VARCHAR, target VARCHAR, model_version VARCHAR,
  trained_at TIMESTAMP(3), format_version INTEGER, table_prefix VARCHAR, table_rows VARCHAR, settings VARCHAR,
  changes VARCHAR, generation INTEGER);

SELECT
  FAIL(CONCAT(CAST('sqlnb: ' AS VARCHAR), CAST(fault AS VARCHAR), CAST(' Found: ' AS VARCHAR),
    CAST(faults AS VARCHAR))) AS failure
FROM (
  SELECT CAST('The training rows have fewer than two classes.' AS VARCHAR) AS fault, COUNT(*) AS faults
  FROM (SELECT COUNT(*) AS classes FROM "nb"."tickets_new_class_counts" AS t HAVING COUNT(*) < 2) AS faulty
  UNION ALL SELECT CAST('The model keeps versions. Give another --model, or --allow lost-version.' AS VARCHAR), COUNT(*)
  FROM (
    SELECT name
    FROM "nb"."models"
    WHERE
      LOWER(name) = 'tickets' AND settings LIKE '%"keep_versions": %' AND NOT settings LIKE '%"keep_versions": 0%'
        AND generation = (
        SELECT MAX(generation)
        FROM "nb"."models" AS later
        WHERE LOWER(CASE WHEN later.name = '' THEN later.target ELSE later.name END) = 'tickets'
      )
  ) AS faulty
) AS checks
WHERE faults > 0;

-- All is well, so replace the earlier model.
DROP TABLE IF EXISTS "nb"."tickets_priors";

CREATE TABLE "nb"."tickets_priors" AS
SELECT * FROM "nb"."tickets_new_priors";

DROP TABLE IF EXISTS "nb"."tickets_likelihoods";

CREATE TABLE "nb"."tickets_likelihoods" AS
SELECT * FROM "nb"."tickets_new_likelihoods";

DROP TABLE IF EXISTS "nb"."tickets_words";

CREATE TABLE "nb"."tickets_words" AS
SELECT * FROM "nb"."tickets_new_words";

DROP TABLE IF EXISTS "nb"."tickets_vocabularies";

CREATE TABLE "nb"."tickets_vocabularies" AS
SELECT * FROM "nb"."tickets_new_vocabularies";

-- List the model, with a new version, so that sqlnb's commands can use it.
INSERT INTO "nb"."models" ("name", "target", "model_version", "trained_at", "format_version", "table_prefix",
  "table_rows", "settings", "changes", "generation")
SELECT
  'tickets', 'topic',
  REPLACE(REPLACE(REPLACE(utc, '-', ''), ':', ''), ' ', 'T'),
  CAST(SUBSTR(utc, 1, 19) AS TIMESTAMP(6)),
  3, 'tickets', '{}',
  '{"target":"topic","features":[{"kind":"multinomial","axes":[{"column":"message","by":"words","tokens":{"unit'
    || '":"word"}}]},"channel"],"settings":{"max_words":30},"by_meaning_except":["topic","channel"]}',
  '[{"action":"train","source":"table ''tickets_train''","rows":' || CAST(CAST(run.n AS BIGINT) AS VARCHAR) || '}]',
  COALESCE(highest, 0) + 1
FROM (
  SELECT
    REGEXP_REPLACE(CAST(CAST(AT_TIMEZONE(CURRENT_TIMESTAMP, 'UTC') AS TIMESTAMP(6)) AS VARCHAR),
      '( 00:00:00)?\.0+$|0+$', '') AS utc,
    SUM(n) AS n
  FROM "nb"."tickets_priors"
) AS run
CROSS JOIN (SELECT MAX(generation) AS highest FROM "nb"."models" AS models) AS latest;

-- Clear up.
DROP TABLE IF EXISTS "nb"."tickets_new_class_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_categorical_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_multinomial_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_priors";

DROP TABLE IF EXISTS "nb"."tickets_new_likelihoods";

DROP TABLE IF EXISTS "nb"."tickets_new_words";

DROP TABLE IF EXISTS "nb"."tickets_new_vocabularies";

-- Score the rows. This query can be run on its own.
WITH classes AS (  -- The classes, in the order that breaks ties.
  SELECT class, n, p, DENSE_RANK() OVER (ORDER BY class ASC) AS class_index, class AS label, LN(p) AS log_prior
  FROM "nb"."tickets_priors"
), inputs AS (
  SELECT
    source."message" AS f_message, source."channel" AS f_channel,
    SHA256(TO_UTF8(COALESCE(CONCAT(CAST(LENGTH(CAST(source."message" AS VARCHAR)) AS VARCHAR), CAST(':' AS VARCHAR),
      CAST(source."message" AS VARCHAR)),
      '-')
      || COALESCE(CONCAT(CAST(LENGTH(CAST(source."channel" AS VARCHAR)) AS VARCHAR), CAST(':' AS VARCHAR),
        CAST(source."channel" AS VARCHAR)),
        '-'))) AS row_id
  FROM "tickets_test" AS source
), copies AS (
  SELECT inputs.*, ROW_NUMBER() OVER (PARTITION BY row_id ORDER BY row_id) AS copy_number FROM inputs
), distinct_inputs AS (  -- Rows that are alike are scored once, and joined back by their values.
  SELECT * FROM copies WHERE copy_number = 1
), categorical_cells AS (  -- Each column becomes a row.
  SELECT row_id, 'channel' AS feature, CAST(f_channel AS VARCHAR) AS value FROM distinct_inputs
), categorical_terms AS (
  SELECT cells.row_id, classes.class_index, SUM(LN(model.p)) AS term
  FROM categorical_cells AS cells
  JOIN "nb"."tickets_likelihoods" AS model ON cells.feature = model.feature AND cells.value = model.value
  JOIN classes ON classes.class = model.class
  GROUP BY cells.row_id, classes.class_index
), words_in_message AS (
  SELECT row_id, cell.token
  FROM distinct_inputs
  CROSS JOIN UNNEST(REGEXP_EXTRACT_ALL(LOWER(CAST(f_message AS VARCHAR)),
    '[\p{L}\p{N}_][\p{L}\p{N}_\p{M}\x{200c}\x{200d}]*[\p{L}\p{N}_\p{M}]')) AS cell(token)
), lifts AS (
  SELECT classes.class_index, model.feature, model.word, model.lift
  FROM "nb"."tickets_words" AS model
  JOIN classes ON classes.class = model.class
  WHERE model.feature IN ('message') AND model.lift IS NOT NULL
), word_constants AS (
  SELECT classes.class_index, model.feature, model.per_word, model.per_document
  FROM "nb"."tickets_vocabularies" AS model
  JOIN classes ON classes.class = model.class
  WHERE model.feature IN ('message') AND model.vocabulary_size > 0
), vocabulary AS (
  SELECT DISTINCT word FROM lifts
), known AS (  -- each document's known words
  SELECT occurrences.row_id AS row_id, vocabulary.word AS word, COUNT(*) AS times
  FROM words_in_message AS occurrences
  JOIN vocabulary ON vocabulary.word = occurrences.token
  GROUP BY occurrences.row_id, vocabulary.word
), multinomial_terms AS (
  SELECT
    known.row_id AS row_id, 'message' AS feature, known.word AS value, constants.class_index AS class_index,
    known.times * (constants.per_word + COALESCE(lifts.lift, 0)) AS term
  FROM known
  CROSS JOIN word_constants AS constants
  LEFT JOIN lifts ON lifts.word = known.word AND lifts.class_index = constants.class_index
), terms AS (
  SELECT inputs.row_id, classes.class_index, classes.log_prior AS term
  FROM distinct_inputs AS inputs
  CROSS JOIN classes
  UNION ALL SELECT row_id, class_index, term FROM categorical_terms
  UNION ALL SELECT row_id, class_index, term FROM multinomial_terms
), scores AS (  -- The ln prior, plus the terms of the columns. A NULL or unseen value has none.
  SELECT row_id, class_index, SUM(term) AS score FROM terms GROUP BY row_id, class_index
), margins AS (  -- Each score less the row's best, so that EXP can't overflow.
  SELECT row_id, class_index, score - MAX(score) OVER (PARTITION BY row_id) AS margin FROM scores
), posteriors AS (  -- Of scores that are equal but for rounding, the first class wins.
  SELECT
    row_id, margins.class_index, margin, class_names.class, class_names.label,
    EXP(margin) / SUM(EXP(margin)) OVER (PARTITION BY row_id) AS probability,
    ROW_NUMBER() OVER (PARTITION BY row_id
      ORDER BY CASE WHEN margin >= -1e-09 THEN 0 ELSE FLOOR(margin * 1000000000.0e0 + 0.5e0) END DESC,
        margins.class_index ASC) AS class_rank
  FROM margins
  JOIN classes AS class_names ON class_names.class_index = margins.class_index
), choices AS (
  SELECT * FROM posteriors WHERE class_rank <= 1
)
SELECT source.*, choices.class AS "prediction", choices.probability AS "confidence"
FROM "tickets_test" AS source
JOIN choices
  ON choices.row_id = SHA256(TO_UTF8(COALESCE(CONCAT(CAST(LENGTH(CAST(source."message" AS VARCHAR)) AS VARCHAR),
    CAST(':' AS VARCHAR), CAST(source."message" AS VARCHAR)),
    '-')
    || COALESCE(CONCAT(CAST(LENGTH(CAST(source."channel" AS VARCHAR)) AS VARCHAR), CAST(':' AS VARCHAR),
      CAST(source."channel" AS VARCHAR)),
      '-')));
