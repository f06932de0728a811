-- Trains the Naive Bayes model "tickets" on "tickets_train", to predict "topic". Written by sqlnb for postgres.
-- Categorical features: "channel".
-- Multinomial features: "message".
-- Run it again to retrain: new values and classes need no new export.
BEGIN;

DO $code$ BEGIN IF TO_REGNAMESPACE('"nb"') IS NULL THEN CREATE SCHEMA IF NOT EXISTS "nb"; END IF; END $code$;

-- Count the rows of each class.
DROP TABLE IF EXISTS "nb"."tickets_new_class_counts";

CREATE TABLE "nb"."tickets_new_class_counts" AS
WITH labels AS NOT MATERIALIZED (
  SELECT CAST(source."topic" AS TEXT) COLLATE "C" AS class FROM "tickets_train" AS source
)
SELECT class, CAST(COUNT(*) AS BIGINT) AS n FROM labels WHERE class IS NOT NULL GROUP BY class;

-- Count the categorical features in each class.
DROP TABLE IF EXISTS "nb"."tickets_new_categorical_counts";

CREATE TABLE "nb"."tickets_new_categorical_counts" AS
WITH labelled AS NOT MATERIALIZED (
  SELECT source."channel" AS f_channel, CAST(source."topic" AS TEXT) COLLATE "C" AS class
  FROM "tickets_train" AS source
  WHERE CAST(source."topic" AS TEXT) COLLATE "C" IS NOT NULL
), cells AS (  -- Each column becomes a row.
  SELECT class, 'channel' COLLATE "C" AS feature, CAST(f_channel AS TEXT) COLLATE "C" AS value FROM labelled
)
SELECT feature, value, class, CAST(COUNT(*) AS BIGINT) AS n
FROM cells
WHERE value IS NOT NULL
GROUP BY feature, value, class;

-- Count the multinomial features in each class.
DROP TABLE IF EXISTS "nb"."tickets_new_multinomial_counts";

CREATE TABLE "nb"."tickets_new_multinomial_counts" AS
WITH labelled AS NOT MATERIALIZED (
  SELECT source."message" AS f_message, CAST(source."topic" AS TEXT) COLLATE "C" AS class
  FROM "tickets_train" AS source
  WHERE CAST(source."topic" AS TEXT) COLLATE "C" IS NOT NULL
), chunks AS (
  SELECT
    class,
    UNNEST(STRING_TO_ARRAY(CASE
      WHEN OCTET_LENGTH(CAST(f_message AS TEXT)) = LENGTH(CAST(f_message AS TEXT)) THEN CAST(f_message AS TEXT)
      ELSE TRANSLATE(NORMALIZE(CAST(f_message AS TEXT), NFC),
        '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
        '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
    END,
      ' ')) AS chunk
  FROM labelled
), chunk_counts AS (  -- what lies between spaces: only the distinct chunks need the regular expression
  SELECT class, chunk, COUNT(*) AS weight FROM chunks GROUP BY class, chunk
), words_in_message AS (
  SELECT
    class, weight,
    UNNEST(ARRAY(SELECT
      unit
    FROM UNNEST(STRING_TO_ARRAY(REGEXP_REPLACE(LOWER(REPLACE(REPLACE((chunk) COLLATE "und-x-icu", 'İ', 'i'), 'Σ', 'σ')),
      '[\u200c\u200d]*(?:[^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1-\u05c2\u05c4-\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7-\u06e8\u06ea-\u06ed\u0711\u0730-\u074a\u07a6-\u07b0\u07eb-\u07f3\u07fd\u0816-\u0819\u081b-\u0823\u0825-\u0827\u0829-\u082d\u0859-\u085b\u0898-\u089f\u08ca-\u08e1\u08e3-\u0903\u093a-\u093c\u093e-\u094f\u0951-\u0957\u0962-\u0963\u0981-\u0983\u09bc\u09be-\u09c4\u09c7-\u09c8\u09cb-\u09cd\u09d7\u09e2-\u09e3\u09fe\u0a01-\u0a03\u0a3c\u0a3e-\u0a42\u0a47-\u0a48\u0a4b-\u0a4d\u0a51\u0a70-\u0a71\u0a75\u0a81-\u0a83\u0abc\u0abe-\u0ac5\u0ac7-\u0ac9\u0acb-\u0acd\u0ae2-\u0ae3\u0afa-\u0aff\u0b01-\u0b03\u0b3c\u0b3e-\u0b44\u0b47-\u0b48\u0b4b-\u0b4d\u0b55-\u0b57\u0b62-\u0b63\u0b82\u0bbe-\u0bc2\u0bc6-\u0bc8\u0bca-\u0bcd\u0bd7\u0c00-\u0c04\u0c3c\u0c3e-\u0c44\u0c46-\u0c48\u0c4a-\u0c4d\u0c55-\u0c56\u0c62-\u0c63\u0c81-\u0c83\u0cbc\u0cbe-\u0cc4\u0cc6-\u0cc8\u0cca-\u0ccd\u0cd5-\u0cd6\u0ce2-\u0ce3\u0d00-\u0d03\u0d3b-\u0d3c\u0d3e-\u0d44\u0d46-\u0d48\u0d4a-\u0d4d\u0d57\u0d62-\u0d63\u0d81-\u0d83\u0dca\u0dcf-\u0dd4\u0dd6\u0dd8-\u0ddf\u0df2-\u0df3\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u0f18-\u0f19\u0f35\u0f37\u0f39\u0f3e-\u0f3f\u0f71-\u0f84\u0f86-\u0f87\u0f8d-\u0f97\u0f99-\u0fbc\u0fc6\u102b-\u103e\u1056-\u1059\u105e-\u1060\u1062-\u1064\u1067-\u106d\u1071-\u1074\u1082-\u108d\u108f\u109a-\u109d\u135d-\u135f\u1712-\u1715\u1732-\u1734\u1752-\u1753\u1772-\u1773\u17b4-\u17d3\u17dd\u180b-\u180d\u180f\u1885-\u1886\u18a9\u1920-\u192b\u1930-\u193b\u1a17-\u1a1b\u1a55-\u1a5e\u1a60-\u1a7c\u1a7f\u1ab0-\u1ace\u1b00-\u1b04\u1b34-\u1b44\u1b6b-\u1b73\u1b80-\u1b82\u1ba1-\u1bad\u1be6-\u1bf3\u1c24-\u1c37\u1cd0-\u1cd2\u1cd4-\u1ce8\u1ced\u1cf4\u1cf7-\u1cf9\u1dc0-\u1dff\u20d0-\u20f0\u2cef-\u2cf1\u2d7f\u2de0-\u2dff\u302a-\u302f\u3099-\u309a\ua66f-\ua672\ua674-\ua67d\ua69e-\ua69f\ua6f0-\ua6f1\ua802\ua806\ua80b\ua823-\ua827\ua82c\ua880-\ua881\ua8b4-\ua8c5\ua8e0-\ua8f1\ua8ff\ua926-\ua92d\ua947-\ua953\ua980-\ua983\ua9b3-\ua9c0\ua9e5\uaa29-\uaa36\uaa43\uaa4c-\uaa4d\uaa7b-\uaa7d\uaab0\uaab2-\uaab4\uaab7-\uaab8\uaabe-\uaabf\uaac1\uaaeb-\uaaef\uaaf5-\uaaf6\uabe3-\uabea\uabec-\uabed\ufb1e\ufe00-\ufe0f\ufe20-\ufe2f\U000101fd\U000102e0\U00010376-\U0001037a\U00010a01-\U00010a03\U00010a05-\U00010a06\U00010a0c-\U00010a0f\U00010a38-\U00010a3a\U00010a3f\U00010ae5-\U00010ae6\U00010d24-\U00010d27\U00010eab-\U00010eac\U00010f46-\U00010f50\U00010f82-\U00010f85\U00011000-\U00011002\U00011038-\U00011046\U00011070\U00011073-\U00011074\U0001107f-\U00011082\U000110b0-\U000110ba\U000110c2\U00011100-\U00011102\U00011127-\U00011134\U00011145-\U00011146\U00011173\U00011180-\U00011182\U000111b3-\U000111c0\U000111c9-\U000111cc\U000111ce-\U000111cf\U0001122c-\U00011237\U0001123e\U000112df-\U000112ea\U00011300-\U00011303\U0001133b-\U0001133c\U0001133e-\U00011344\U00011347-\U00011348\U0001134b-\U0001134d\U00011357\U00011362-\U00011363\U00011366-\U0001136c\U00011370-\U00011374\U00011435-\U00011446\U0001145e\U000114b0-\U000114c3\U000115af-\U000115b5\U000115b8-\U000115c0\U000115dc-\U000115dd\U00011630-\U00011640\U000116ab-\U000116b7\U0001171d-\U0001172b\U0001182c-\U0001183a\U00011930-\U00011935\U00011937-\U00011938\U0001193b-\U0001193e\U00011940\U00011942-\U00011943\U000119d1-\U000119d7\U000119da-\U000119e0\U000119e4\U00011a01-\U00011a0a\U00011a33-\U00011a39\U00011a3b-\U00011a3e\U00011a47\U00011a51-\U00011a5b\U00011a8a-\U00011a99\U00011c2f-\U00011c36\U00011c38-\U00011c3f\U00011c92-\U00011ca7\U00011ca9-\U00011cb6\U00011d31-\U00011d36\U00011d3a\U00011d3c-\U00011d3d\U00011d3f-\U00011d45\U00011d47\U00011d8a-\U00011d8e\U00011d90-\U00011d91\U00011d93-\U00011d97\U00011ef3-\U00011ef6\U00016af0-\U00016af4\U00016b30-\U00016b36\U00016f4f\U00016f51-\U00016f87\U00016f8f-\U00016f92\U00016fe4\U00016ff0-\U00016ff1\U0001bc9d-\U0001bc9e\U0001cf00-\U0001cf2d\U0001cf30-\U0001cf46\U0001d165-\U0001d169\U0001d16d-\U0001d172\U0001d17b-\U0001d182\U0001d185-\U0001d18b\U0001d1aa-\U0001d1ad\U0001d242-\U0001d244\U0001da00-\U0001da36\U0001da3b-\U0001da6c\U0001da75\U0001da84\U0001da9b-\U0001da9f\U0001daa1-\U0001daaf\U0001e000-\U0001e006\U0001e008-\U0001e018\U0001e01b-\U0001e021\U0001e023-\U0001e024\U0001e026-\U0001e02a\U0001e130-\U0001e136\U0001e2ae\U0001e2ec-\U0001e2ef\U0001e8d0-\U0001e8d6\U0001e944-\U0001e94a\U000e0100-\U000e01ef\u200c\u200d ][^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c]*|(?:^| )[^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c ]+)|[\u200c\u200d]+(?: |$)',
      ' ', 'g'),
      ' ')) WITH ORDINALITY AS listed(unit,
      place)
    WHERE LENGTH(unit) > 1
    ORDER BY place ASC)) AS token
  FROM chunk_counts
)
SELECT
  'message' COLLATE "C" AS feature,
  '' COLLATE "C" AS word,
  class,
  CAST(COUNT(*) AS BIGINT) AS n,
  CAST(NULL AS BIGINT) AS documents
FROM labelled
WHERE f_message IS NOT NULL
GROUP BY class
UNION ALL
SELECT
  'message' COLLATE "C" AS feature,
  token COLLATE "C" AS word,
  class,
  CAST(SUM(weight) AS BIGINT) AS n,
  CAST(NULL AS BIGINT) AS documents
FROM words_in_message
WHERE token COLLATE "C" <> ''
GROUP BY class, token COLLATE "C";

-- Each class's rows (n) and probability (p).
DROP TABLE IF EXISTS "nb"."tickets_new_priors";

CREATE TABLE "nb"."tickets_new_priors" AS
SELECT class, n, CAST(n AS DOUBLE PRECISION) / SUM(CAST(n AS DOUBLE PRECISION)) OVER () AS p
FROM "nb"."tickets_new_class_counts";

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
  (CAST(n AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION))
    / (CAST(SUM(n) OVER (PARTITION BY feature, class) AS DOUBLE PRECISION)
      + CAST(1.0e0 AS DOUBLE PRECISION) * COUNT(*) OVER (PARTITION BY feature, class)) AS p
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
    WHEN word_total IS NOT NULL
      THEN (CAST(word_count AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION))
        / (CAST(class_total AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION) * vocabulary_size)
  END AS p,
  CASE
    WHEN word_total IS NOT NULL
      THEN LN((CAST(word_count AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION))
        / (CAST(class_total AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION) * vocabulary_size))
        - LN((0 + CAST(1.0e0 AS DOUBLE PRECISION))
          / (CAST(class_total AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION) * vocabulary_size))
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
    WHEN vocabulary_size > 0
      THEN LN((0 + CAST(1.0e0 AS DOUBLE PRECISION))
        / (CAST(class_total AS DOUBLE PRECISION) + CAST(1.0e0 AS DOUBLE PRECISION) * vocabulary_size))
    ELSE 0
  END AS per_word,
  seen_absent + (vocabulary_size - seen_words) * CAST(0.0e0 AS DOUBLE PRECISION) AS per_document
FROM amounts;

-- Stop here, and keep the earlier model, if any of these faults is found.
CREATE TABLE IF NOT EXISTS "nb"."models" (name TEXT, target TEXT, model_version TEXT, trained_at TIMESTAMP,
  format_version INT, table_prefix TEXT, table_rows TEXT, settings TEXT, changes TEXT);

SELECT CAST('sqlnb: ' || fault || ' Found: ' || CAST(faults AS TEXT) AS INT) AS failure
FROM (
  SELECT CAST('The training rows have fewer than two classes.' AS TEXT) AS fault, COUNT(*) AS faults
  FROM (SELECT COUNT(*) AS classes FROM "nb"."tickets_new_class_counts" AS t HAVING COUNT(*) < 2) AS faulty
  UNION ALL SELECT CAST('The model keeps versions. Give another --model, or --allow lost-version.' AS TEXT), COUNT(*)
  FROM "nb"."models"
  WHERE LOWER(name) = 'tickets' AND settings LIKE '%"keep_versions": %' AND NOT settings LIKE '%"keep_versions": 0%'
) AS checks
WHERE faults > 0;

-- All is well, so replace the earlier model.
DO $code$ BEGIN DROP TABLE IF EXISTS "nb"."tickets_priors";
EXCEPTION WHEN dependent_objects_still_exist THEN
  ALTER TABLE "nb"."tickets_priors" REPLICA IDENTITY FULL; DELETE FROM "nb"."tickets_priors";
END $code$;

CREATE TABLE IF NOT EXISTS "nb"."tickets_priors" AS
SELECT * FROM "nb"."tickets_new_priors" WHERE 1 = 0;

INSERT INTO "nb"."tickets_priors"
SELECT * FROM "nb"."tickets_new_priors";

DO $code$ BEGIN DROP TABLE IF EXISTS "nb"."tickets_likelihoods";
EXCEPTION WHEN dependent_objects_still_exist THEN
  ALTER TABLE "nb"."tickets_likelihoods" REPLICA IDENTITY FULL; DELETE FROM "nb"."tickets_likelihoods";
END $code$;

CREATE TABLE IF NOT EXISTS "nb"."tickets_likelihoods" AS
SELECT * FROM "nb"."tickets_new_likelihoods" WHERE 1 = 0;

INSERT INTO "nb"."tickets_likelihoods"
SELECT * FROM "nb"."tickets_new_likelihoods";

DO $code$ BEGIN DROP TABLE IF EXISTS "nb"."tickets_words";
EXCEPTION WHEN dependent_objects_still_exist THEN
  ALTER TABLE "nb"."tickets_words" REPLICA IDENTITY FULL; DELETE FROM "nb"."tickets_words";
END $code$;

CREATE TABLE IF NOT EXISTS "nb"."tickets_words" AS
SELECT * FROM "nb"."tickets_new_words" WHERE 1 = 0;

INSERT INTO "nb"."tickets_words"
SELECT * FROM "nb"."tickets_new_words";

DO $code$ BEGIN DROP TABLE IF EXISTS "nb"."tickets_vocabularies";
EXCEPTION WHEN dependent_objects_still_exist THEN
  ALTER TABLE "nb"."tickets_vocabularies" REPLICA IDENTITY FULL; DELETE FROM "nb"."tickets_vocabularies";
END $code$;

CREATE TABLE IF NOT EXISTS "nb"."tickets_vocabularies" AS
SELECT * FROM "nb"."tickets_new_vocabularies" WHERE 1 = 0;

INSERT INTO "nb"."tickets_vocabularies"
SELECT * FROM "nb"."tickets_new_vocabularies";

-- List the model, with a new version, so that sqlnb's commands can use it.
DO $code$ BEGIN DELETE FROM "nb"."models" WHERE table_prefix = 'tickets';
EXCEPTION WHEN object_not_in_prerequisite_state THEN
  ALTER TABLE "nb"."models" REPLICA IDENTITY FULL; DELETE FROM "nb"."models" WHERE table_prefix = 'tickets';
END $code$;

INSERT INTO "nb"."models"
SELECT
  'tickets', 'topic',
  REPLACE(REPLACE(REPLACE(utc, '-', ''), ':', ''), ' ', 'T'),
  CAST(SUBSTRING(utc FROM 1 FOR 19) AS TIMESTAMP),
  3, 'tickets', '{}',
  '{"target":"topic","features":[{"kind":"multinomial","axes":[{"column":"message","by":"words","tokens":{"unit'
    || '":"word"}}]},"channel"],"settings":{"max_words":30},"by_meaning_except":["topic","channel"]}',
  '[{"action":"train","source":"table ''tickets_train''","rows":' || CAST(CAST(run.n AS BIGINT) AS TEXT) || '}]'
FROM (
  SELECT
    REGEXP_REPLACE(TO_CHAR(TIMEZONE('UTC', TO_TIMESTAMP(0))
      + CAST(CAST(EXTRACT(EPOCH FROM CURRENT_TIMESTAMP) AS TEXT) || ' s' AS INTERVAL),
      'YYYY-MM-DD HH24:MI:SS.US'),
      '( 00:00:00)?\.0+$|0+$', '') AS utc,
    SUM(n) AS n
  FROM "nb"."tickets_priors"
) AS run;

-- Clear up.
DROP TABLE IF EXISTS "nb"."tickets_new_class_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_categorical_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_multinomial_counts";

DROP TABLE IF EXISTS "nb"."tickets_new_priors";

DROP TABLE IF EXISTS "nb"."tickets_new_likelihoods";

DROP TABLE IF EXISTS "nb"."tickets_new_words";

DROP TABLE IF EXISTS "nb"."tickets_new_vocabularies";

COMMIT;

-- Score the rows. This query can be run on its own.
WITH classes AS (  -- The classes, in the order that breaks ties.
  SELECT
    class, n, p,
    DENSE_RANK() OVER (ORDER BY class ASC) AS class_index,
    class COLLATE "C" AS label,
    LN(p) AS log_prior
  FROM "nb"."tickets_priors"
), numbered AS MATERIALIZED (
  SELECT source.*, ROW_NUMBER() OVER () AS nb_row_id
  FROM (SELECT nb_row, nb_row.* FROM "tickets_test" AS nb_row) AS source
), inputs AS NOT MATERIALIZED (
  SELECT source."message" AS f_message, source."channel" AS f_channel, source.nb_row_id AS row_id
  FROM numbered AS source
), categorical_cells AS (  -- Each column becomes a row.
  SELECT row_id, 'channel' COLLATE "C" AS feature, CAST(f_channel AS TEXT) COLLATE "C" AS value FROM inputs
), categorical_terms AS (
  SELECT cells.row_id, classes.class_index, SUM(LN(model.p)) AS term
  FROM categorical_cells AS cells
  JOIN "nb"."tickets_likelihoods" AS model ON cells.feature = model.feature AND cells.value = model.value
  JOIN classes ON classes.class = model.class
  GROUP BY cells.row_id, classes.class_index
), words_in_message AS NOT MATERIALIZED (
  SELECT
    row_id,
    UNNEST(STRING_TO_ARRAY(REGEXP_REPLACE(LOWER(REPLACE(REPLACE((CASE
      WHEN OCTET_LENGTH(CAST(f_message AS TEXT)) = LENGTH(CAST(f_message AS TEXT)) THEN CAST(f_message AS TEXT)
      ELSE TRANSLATE(NORMALIZE(CAST(f_message AS TEXT), NFC),
        '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
        '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
    END) COLLATE "und-x-icu",
      'İ', 'i'),
      'Σ', 'σ')),
      '[\u200c\u200d]*(?:[^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c\u0300-\u036f\u0483-\u0489\u0591-\u05bd\u05bf\u05c1-\u05c2\u05c4-\u05c5\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7-\u06e8\u06ea-\u06ed\u0711\u0730-\u074a\u07a6-\u07b0\u07eb-\u07f3\u07fd\u0816-\u0819\u081b-\u0823\u0825-\u0827\u0829-\u082d\u0859-\u085b\u0898-\u089f\u08ca-\u08e1\u08e3-\u0903\u093a-\u093c\u093e-\u094f\u0951-\u0957\u0962-\u0963\u0981-\u0983\u09bc\u09be-\u09c4\u09c7-\u09c8\u09cb-\u09cd\u09d7\u09e2-\u09e3\u09fe\u0a01-\u0a03\u0a3c\u0a3e-\u0a42\u0a47-\u0a48\u0a4b-\u0a4d\u0a51\u0a70-\u0a71\u0a75\u0a81-\u0a83\u0abc\u0abe-\u0ac5\u0ac7-\u0ac9\u0acb-\u0acd\u0ae2-\u0ae3\u0afa-\u0aff\u0b01-\u0b03\u0b3c\u0b3e-\u0b44\u0b47-\u0b48\u0b4b-\u0b4d\u0b55-\u0b57\u0b62-\u0b63\u0b82\u0bbe-\u0bc2\u0bc6-\u0bc8\u0bca-\u0bcd\u0bd7\u0c00-\u0c04\u0c3c\u0c3e-\u0c44\u0c46-\u0c48\u0c4a-\u0c4d\u0c55-\u0c56\u0c62-\u0c63\u0c81-\u0c83\u0cbc\u0cbe-\u0cc4\u0cc6-\u0cc8\u0cca-\u0ccd\u0cd5-\u0cd6\u0ce2-\u0ce3\u0d00-\u0d03\u0d3b-\u0d3c\u0d3e-\u0d44\u0d46-\u0d48\u0d4a-\u0d4d\u0d57\u0d62-\u0d63\u0d81-\u0d83\u0dca\u0dcf-\u0dd4\u0dd6\u0dd8-\u0ddf\u0df2-\u0df3\u0e31\u0e34-\u0e3a\u0e47-\u0e4e\u0eb1\u0eb4-\u0ebc\u0ec8-\u0ecd\u0f18-\u0f19\u0f35\u0f37\u0f39\u0f3e-\u0f3f\u0f71-\u0f84\u0f86-\u0f87\u0f8d-\u0f97\u0f99-\u0fbc\u0fc6\u102b-\u103e\u1056-\u1059\u105e-\u1060\u1062-\u1064\u1067-\u106d\u1071-\u1074\u1082-\u108d\u108f\u109a-\u109d\u135d-\u135f\u1712-\u1715\u1732-\u1734\u1752-\u1753\u1772-\u1773\u17b4-\u17d3\u17dd\u180b-\u180d\u180f\u1885-\u1886\u18a9\u1920-\u192b\u1930-\u193b\u1a17-\u1a1b\u1a55-\u1a5e\u1a60-\u1a7c\u1a7f\u1ab0-\u1ace\u1b00-\u1b04\u1b34-\u1b44\u1b6b-\u1b73\u1b80-\u1b82\u1ba1-\u1bad\u1be6-\u1bf3\u1c24-\u1c37\u1cd0-\u1cd2\u1cd4-\u1ce8\u1ced\u1cf4\u1cf7-\u1cf9\u1dc0-\u1dff\u20d0-\u20f0\u2cef-\u2cf1\u2d7f\u2de0-\u2dff\u302a-\u302f\u3099-\u309a\ua66f-\ua672\ua674-\ua67d\ua69e-\ua69f\ua6f0-\ua6f1\ua802\ua806\ua80b\ua823-\ua827\ua82c\ua880-\ua881\ua8b4-\ua8c5\ua8e0-\ua8f1\ua8ff\ua926-\ua92d\ua947-\ua953\ua980-\ua983\ua9b3-\ua9c0\ua9e5\uaa29-\uaa36\uaa43\uaa4c-\uaa4d\uaa7b-\uaa7d\uaab0\uaab2-\uaab4\uaab7-\uaab8\uaabe-\uaabf\uaac1\uaaeb-\uaaef\uaaf5-\uaaf6\uabe3-\uabea\uabec-\uabed\ufb1e\ufe00-\ufe0f\ufe20-\ufe2f\U000101fd\U000102e0\U00010376-\U0001037a\U00010a01-\U00010a03\U00010a05-\U00010a06\U00010a0c-\U00010a0f\U00010a38-\U00010a3a\U00010a3f\U00010ae5-\U00010ae6\U00010d24-\U00010d27\U00010eab-\U00010eac\U00010f46-\U00010f50\U00010f82-\U00010f85\U00011000-\U00011002\U00011038-\U00011046\U00011070\U00011073-\U00011074\U0001107f-\U00011082\U000110b0-\U000110ba\U000110c2\U00011100-\U00011102\U00011127-\U00011134\U00011145-\U00011146\U00011173\U00011180-\U00011182\U000111b3-\U000111c0\U000111c9-\U000111cc\U000111ce-\U000111cf\U0001122c-\U00011237\U0001123e\U000112df-\U000112ea\U00011300-\U00011303\U0001133b-\U0001133c\U0001133e-\U00011344\U00011347-\U00011348\U0001134b-\U0001134d\U00011357\U00011362-\U00011363\U00011366-\U0001136c\U00011370-\U00011374\U00011435-\U00011446\U0001145e\U000114b0-\U000114c3\U000115af-\U000115b5\U000115b8-\U000115c0\U000115dc-\U000115dd\U00011630-\U00011640\U000116ab-\U000116b7\U0001171d-\U0001172b\U0001182c-\U0001183a\U00011930-\U00011935\U00011937-\U00011938\U0001193b-\U0001193e\U00011940\U00011942-\U00011943\U000119d1-\U000119d7\U000119da-\U000119e0\U000119e4\U00011a01-\U00011a0a\U00011a33-\U00011a39\U00011a3b-\U00011a3e\U00011a47\U00011a51-\U00011a5b\U00011a8a-\U00011a99\U00011c2f-\U00011c36\U00011c38-\U00011c3f\U00011c92-\U00011ca7\U00011ca9-\U00011cb6\U00011d31-\U00011d36\U00011d3a\U00011d3c-\U00011d3d\U00011d3f-\U00011d45\U00011d47\U00011d8a-\U00011d8e\U00011d90-\U00011d91\U00011d93-\U00011d97\U00011ef3-\U00011ef6\U00016af0-\U00016af4\U00016b30-\U00016b36\U00016f4f\U00016f51-\U00016f87\U00016f8f-\U00016f92\U00016fe4\U00016ff0-\U00016ff1\U0001bc9d-\U0001bc9e\U0001cf00-\U0001cf2d\U0001cf30-\U0001cf46\U0001d165-\U0001d169\U0001d16d-\U0001d172\U0001d17b-\U0001d182\U0001d185-\U0001d18b\U0001d1aa-\U0001d1ad\U0001d242-\U0001d244\U0001da00-\U0001da36\U0001da3b-\U0001da6c\U0001da75\U0001da84\U0001da9b-\U0001da9f\U0001daa1-\U0001daaf\U0001e000-\U0001e006\U0001e008-\U0001e018\U0001e01b-\U0001e021\U0001e023-\U0001e024\U0001e026-\U0001e02a\U0001e130-\U0001e136\U0001e2ae\U0001e2ec-\U0001e2ef\U0001e8d0-\U0001e8d6\U0001e944-\U0001e94a\U000e0100-\U000e01ef\u200c\u200d ][^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c]*|(?:^| )[^\w\u00b2-\u00b3\u00b9\u00bc-\u00be\u09f4-\u09f9\u0b72-\u0b77\u0bf0-\u0bf2\u0c78-\u0c7e\u0d58-\u0d5e\u0d70-\u0d78\u0f2a-\u0f33\u1369-\u137c\u16ee-\u16f0\u17f0-\u17f9\u19da\u2070\u2074-\u2079\u2080-\u2089\u2150-\u2182\u2185-\u2189\u2460-\u249b\u24ea-\u24ff\u2776-\u2793\u2cfd\u3007\u3021-\u3029\u3038-\u303a\u3192-\u3195\u3220-\u3229\u3248-\u324f\u3251-\u325f\u3280-\u3289\u32b1-\u32bf\ua6e6-\ua6ef\ua830-\ua835\U00010107-\U00010133\U00010140-\U00010178\U0001018a-\U0001018b\U000102e1-\U000102fb\U00010320-\U00010323\U00010341\U0001034a\U000103d1-\U000103d5\U00010858-\U0001085f\U00010879-\U0001087f\U000108a7-\U000108af\U000108fb-\U000108ff\U00010916-\U0001091b\U000109bc-\U000109bd\U000109c0-\U000109cf\U000109d2-\U000109ff\U00010a40-\U00010a48\U00010a7d-\U00010a7e\U00010a9d-\U00010a9f\U00010aeb-\U00010aef\U00010b58-\U00010b5f\U00010b78-\U00010b7f\U00010ba9-\U00010baf\U00010cfa-\U00010cff\U00010e60-\U00010e7e\U00010f1d-\U00010f26\U00010f51-\U00010f54\U00010fc5-\U00010fcb\U00011052-\U00011065\U000111e1-\U000111f4\U0001173a-\U0001173b\U000118ea-\U000118f2\U00011c5a-\U00011c6c\U00011fc0-\U00011fd4\U00012400-\U0001246e\U00016b5b-\U00016b61\U00016e80-\U00016e96\U0001d2e0-\U0001d2f3\U0001d360-\U0001d378\U0001e8c7-\U0001e8cf\U0001ec71-\U0001ecab\U0001ecad-\U0001ecaf\U0001ecb1-\U0001ecb4\U0001ed01-\U0001ed2d\U0001ed2f-\U0001ed3d\U0001f100-\U0001f10c ]+)|[\u200c\u200d]+(?: |$)',
      ' ', 'g'),
      ' ')) AS token
  FROM inputs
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
  JOIN vocabulary ON vocabulary.word = occurrences.token COLLATE "C"
  GROUP BY occurrences.row_id, vocabulary.word
), multinomial_terms AS (
  SELECT
    known.row_id AS row_id,
    'message' COLLATE "C" AS feature,
    known.word AS value, constants.class_index AS class_index,
    known.times * (constants.per_word + COALESCE(lifts.lift, 0)) AS term
  FROM known
  CROSS JOIN word_constants AS constants
  LEFT JOIN lifts ON lifts.word = known.word AND lifts.class_index = constants.class_index
), terms AS (
  SELECT inputs.row_id, classes.class_index, classes.log_prior AS term FROM inputs CROSS JOIN classes
  UNION ALL SELECT row_id, class_index, term FROM categorical_terms
  UNION ALL SELECT row_id, class_index, term FROM multinomial_terms
), scores AS (  -- The ln prior, plus the terms of the columns. A NULL or unseen value has none.
  SELECT row_id, class_index, SUM(term) AS score FROM terms GROUP BY row_id, class_index
), margins AS (  -- Each score less the row's best, so that EXP can't overflow.
  SELECT row_id, class_index, score - MAX(score) OVER (PARTITION BY row_id) AS margin FROM scores
), posteriors AS (  -- Of scores that are equal but for rounding, the first class wins.
  SELECT
    row_id, margins.class_index, margin, class_names.class, class_names.label,
    CASE WHEN margin < -700 THEN 0 ELSE EXP(margin) END
      / SUM(CASE WHEN margin < -700 THEN 0 ELSE EXP(margin) END) OVER (PARTITION BY row_id) AS probability,
    ROW_NUMBER() OVER (PARTITION BY row_id
      ORDER BY CASE
        WHEN margin >= -CAST(1e-09 AS DOUBLE PRECISION) THEN 0
        ELSE FLOOR(margin * CAST(1000000000.0e0 AS DOUBLE PRECISION) + 0.5e0)
      END DESC,
        margins.class_index ASC) AS class_rank
  FROM margins
  JOIN classes AS class_names ON class_names.class_index = margins.class_index
), choices AS (
  SELECT * FROM posteriors WHERE class_rank <= 1
)
SELECT (source.nb_row).*, choices.class AS "prediction", choices.probability AS "confidence"
FROM numbered AS source
JOIN choices ON choices.row_id = source.nb_row_id;
