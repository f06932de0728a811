-- What `sqlnb cv --table cars_train --target class --plain` runs. It counts once, by
-- fold, and scores each fold with the other folds' counts. Run load.sql first.

CREATE TEMPORARY TABLE sqlnb_keyed AS
WITH position AS (
  SELECT source.*, ROW_NUMBER() OVER () AS nb_position FROM "cars_train" AS source
), digest AS (
  SELECT
    source.*,
    MD5('0:' || COALESCE(CAST(LENGTH(source."buying") AS TEXT) || ':' || source."buying", '-')
      || COALESCE(CAST(LENGTH(source."maint") AS TEXT) || ':' || source."maint", '-')
      || COALESCE(CAST(LENGTH(source."doors") AS TEXT) || ':' || source."doors", '-')
      || COALESCE(CAST(LENGTH(source."persons") AS TEXT) || ':' || source."persons", '-')
      || COALESCE(CAST(LENGTH(source."lug_boot") AS TEXT) || ':' || source."lug_boot", '-')
      || COALESCE(CAST(LENGTH(source."safety") AS TEXT) || ':' || source."safety", '-')
      || COALESCE(CAST(LENGTH(source."class") AS TEXT) || ':' || source."class", '-')) AS nb_digest
  FROM position AS source
), copy AS (
  SELECT source.*, ROW_NUMBER() OVER (PARTITION BY source.nb_digest ORDER BY source.nb_position ASC) AS nb_copy
  FROM digest AS source
)
SELECT
  source."class", source."buying", source."maint", source."doors", source."persons", source."lug_boot", source."safety",
  source.nb_position,
  CASE
    WHEN source.nb_copy = 1 THEN source.nb_digest
    ELSE MD5(source.nb_digest || ':' || CAST(source.nb_copy AS TEXT))
  END AS nb_key
FROM copy AS source;

CREATE TEMPORARY TABLE sqlnb_dealt AS
WITH tickets AS NOT MATERIALIZED (
  SELECT source.nb_key AS nb_key, source.nb_key AS ticket, source."class" COLLATE "C" AS stratum, 1 AS amount
  FROM sqlnb_keyed AS source
  WHERE source."class" COLLATE "C" IS NOT NULL
), bucketed AS (
  -- The tickets are dealt to the folds in turn, in the order of their stratum and then their own. They are numbered
  -- within buckets, so that no window has to hold all the rows.
  SELECT
    nb_key, ticket, amount, stratum,
    SUBSTRING(ticket, 1, 2) AS bucket,
    CASE WHEN amount > 0 THEN 1 ELSE 0 END AS has_weight
  FROM tickets
), buckets AS (
  SELECT
    has_weight, stratum, bucket,
    SUM(COUNT(*)) OVER (PARTITION BY has_weight ORDER BY stratum ASC, bucket ASC) - COUNT(*) AS tickets_before
  FROM bucketed
  GROUP BY has_weight, stratum, bucket
), numbered AS (
  SELECT
    nb_key, amount, has_weight, stratum, bucket,
    ROW_NUMBER() OVER (PARTITION BY has_weight, stratum, bucket ORDER BY ticket ASC) AS place
  FROM bucketed
)
SELECT nb_key, CAST((tickets_before + place - 1) % 5 + 1 AS INT) AS nb_fold, amount
FROM numbered
JOIN buckets
  ON buckets.has_weight = numbered.has_weight AND buckets.stratum = numbered.stratum
    AND buckets.bucket = numbered.bucket;

CREATE TEMPORARY TABLE sqlnb_folded AS
SELECT
  source."class" AS "class", source."buying" AS "buying", source."maint" AS "maint", source."doors" AS "doors",
  source."persons" AS "persons", source."lug_boot" AS "lug_boot", source."safety" AS "safety",
  CAST(CASE WHEN source."class" COLLATE "C" IS NOT NULL THEN dealt.nb_fold END AS INT) AS "nb_fold"
FROM sqlnb_keyed AS source
LEFT JOIN sqlnb_dealt AS dealt ON dealt.nb_key = source.nb_key
ORDER BY source.nb_position ASC,
  CAST(CASE WHEN source."class" COLLATE "C" IS NOT NULL THEN dealt.nb_fold END AS INT) ASC;

CREATE TEMPORARY TABLE sqlnb_sample AS
SELECT
  source."class", source."buying", source."maint", source."doors", source."persons", source."lug_boot", source."safety",
  source."nb_fold",
  CAST(((((ROW_NUMBER() OVER () + 0) & 2147483647) * ((ROW_NUMBER() OVER () + 0) & 2147483647) & 4294967295)
    * 1327217885 & 4294967295) AS DOUBLE)
    / 4294967296 AS nb_chance
FROM sqlnb_folded AS source
LIMIT 50001;

SELECT COUNT(*) AS row_count, MAX(source.nb_chance) AS highest FROM sqlnb_sample AS source;

WITH inputs AS NOT MATERIALIZED (
  SELECT
    source."class" AS f_class, source."nb_fold" AS f_nb_fold, source."buying" AS f_buying, source."maint" AS f_maint,
    source."doors" AS f_doors, source."persons" AS f_persons, source."lug_boot" AS f_lug_boot,
    source."safety" AS f_safety
  FROM sqlnb_sample AS source
), first_rows AS (
  SELECT *
  FROM inputs
  LIMIT 1000
), cells AS (
  SELECT
    UNNEST([0, 1, 2, 3, 4, 5, 6, 7]) AS place,
    UNNEST([f_class, CAST(f_nb_fold AS TEXT), f_buying, f_maint, f_doors, f_persons, f_lug_boot,
      f_safety]) COLLATE "C" AS value
  FROM first_rows
), seen AS (
  SELECT place, value, COUNT(*) AS times FROM cells GROUP BY place, value
), measured AS (
  SELECT
    place,
    CASE WHEN value IS NOT NULL THEN times END AS present,
    CASE
      WHEN place IN (0, 2, 3, 4, 5, 6, 7)
        THEN CAST(LENGTH(TRIM(value)) - LENGTH(REPLACE(TRIM(value), ' ', '')) + 1 AS DOUBLE)
    END AS value_words,
    CASE WHEN place IN (1) THEN TRY_CAST(value AS DECIMAL(38, 0)) END AS whole_number,
    CASE WHEN place IN (0, 2, 3, 4, 5, 6, 7) THEN SUBSTRING(value, 1, 60) COLLATE "C" END AS beginning
  FROM seen
)
SELECT
  place, beginning AS shown,
  SUM(present) AS filled,
  COUNT(present) AS distinct_values,
  COUNT(*) - COUNT(present) AS missing,
  SUM(value_words) AS words,
  MAX(whole_number) - MIN(whole_number) + 1 AS span,
  COUNT(CASE WHEN present = 1 THEN 1 END) AS seen_once,
  COUNT(CASE WHEN present = 2 THEN 1 END) AS seen_twice
FROM measured
GROUP BY place, beginning;

CREATE TEMPORARY TABLE sqlnb_tally AS
WITH labelled AS NOT MATERIALIZED (
  SELECT
    source."buying" AS f_buying, source."maint" AS f_maint, source."doors" AS f_doors, source."persons" AS f_persons,
    source."lug_boot" AS f_lug_boot, source."safety" AS f_safety, source."nb_fold" AS fold,
    source."class" COLLATE "C" AS class
  FROM sqlnb_folded AS source
), joint_counts AS (
  SELECT
    fold, class,
    f_buying COLLATE "C" AS value_1,
    f_maint COLLATE "C" AS value_2,
    f_doors COLLATE "C" AS value_3,
    f_persons COLLATE "C" AS value_4,
    'row' COLLATE "C" AS value_5,
    COUNT(*) AS n
  FROM labelled
  GROUP BY fold, class, f_buying COLLATE "C", f_maint COLLATE "C", f_doors COLLATE "C", f_persons COLLATE "C"
), joint_counts_2 AS (
  SELECT fold, class, f_lug_boot COLLATE "C" AS value_1, f_safety COLLATE "C" AS value_2, COUNT(*) AS n
  FROM labelled
  GROUP BY fold, class, f_lug_boot COLLATE "C", f_safety COLLATE "C"
), cells AS (  -- Each column becomes a row.
  SELECT
    fold, class, n,
    UNNEST(['buying', 'maint', 'doors', 'persons', '']) COLLATE "C" AS feature,
    UNNEST([value_1, value_2, value_3, value_4, value_5]) AS value
  FROM joint_counts
  UNION ALL SELECT fold, class, n, UNNEST(['lug_boot', 'safety']) COLLATE "C" AS feature, UNNEST([value_1, value_2]) AS value
  FROM joint_counts_2
)
SELECT fold, feature, value, class, CAST(SUM(cells.n) AS BIGINT) AS n
FROM cells
WHERE value IS NOT NULL
GROUP BY fold, feature, value, class;

SELECT feature, value COLLATE "C" AS spelling, SUM(n) AS times
FROM sqlnb_tally AS tally
WHERE feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety') AND value COLLATE "C" IS NOT NULL
GROUP BY feature, value COLLATE "C"
UNION ALL SELECT feature, class COLLATE "C" AS spelling, SUM(n) AS times
FROM sqlnb_tally AS tally
WHERE feature IN ('') AND class COLLATE "C" IS NOT NULL
GROUP BY feature, class COLLATE "C";

WITH inputs AS NOT MATERIALIZED (
  SELECT
    source."buying" AS f_buying, source."maint" AS f_maint, source."doors" AS f_doors, source."persons" AS f_persons,
    source."lug_boot" AS f_lug_boot, source."safety" AS f_safety,
    source."class" COLLATE "C" AS label,
    CAST(source."nb_fold" AS TEXT) COLLATE "C" AS own_fold,
    1 AS weight
  FROM sqlnb_sample AS source
), cells AS (
  SELECT
    label, own_fold, weight,
    UNNEST([0, 1, 2, 3, 4, 5, 6, 7]) AS place,
    UNNEST([label,
      (COALESCE(CAST(LENGTH(f_buying) AS TEXT) || ':' || f_buying, '-')
        || COALESCE(CAST(LENGTH(f_maint) AS TEXT) || ':' || f_maint, '-')
        || COALESCE(CAST(LENGTH(f_doors) AS TEXT) || ':' || f_doors, '-')
        || COALESCE(CAST(LENGTH(f_persons) AS TEXT) || ':' || f_persons, '-')
        || COALESCE(CAST(LENGTH(f_lug_boot) AS TEXT) || ':' || f_lug_boot, '-')
        || COALESCE(CAST(LENGTH(f_safety) AS TEXT) || ':' || f_safety, '-')) COLLATE "C",
      f_buying COLLATE "C", f_maint COLLATE "C", f_doors COLLATE "C", f_persons COLLATE "C", f_lug_boot COLLATE "C",
      f_safety COLLATE "C"]) AS value
  FROM inputs
), by_label AS (
  SELECT
    place, value, label,
    CAST(SUM(weight) AS DOUBLE) AS n,
    COUNT(*) AS label_rows,
    MIN(own_fold) AS first_fold,
    MAX(own_fold) AS last_fold
  FROM cells
  WHERE value IS NOT NULL AND label IS NOT NULL AND own_fold IS NOT NULL AND weight > 0
  GROUP BY place, value, label
), by_value AS (
  SELECT
    place,
    SUM(n) AS total,
    SUM(n * GREATEST(n - 1, 0)) AS agreeing_pairs,
    SUM(label_rows) AS value_rows,
    CASE WHEN MIN(first_fold) <> MAX(last_fold) THEN GREATEST(SUM(n) - 1, 0) ELSE 0 END AS repeated
  FROM by_label
  GROUP BY place, value
)
SELECT
  place,
  SUM(total) AS all_rows,
  COUNT(*) AS distinct_values,
  SUM(repeated) AS surplus,
  SUM(total * GREATEST(total - 1, 0)) AS pairs,
  SUM(agreeing_pairs) AS agreeing,
  COUNT(CASE WHEN value_rows = 1 THEN 1 END) AS once,
  COUNT(CASE WHEN value_rows = 2 THEN 1 END) AS twice
FROM by_value
GROUP BY place;

SELECT class COLLATE "C" AS label, CAST(fold AS TEXT) COLLATE "C" AS fold_label, n, row_count
FROM (SELECT fold, class, n, n AS row_count FROM sqlnb_tally WHERE feature IN ('')) AS label_counts
LIMIT 2003002;

CREATE TEMPORARY TABLE sqlnb_held_out_class_counts AS
WITH folds AS (
  SELECT DISTINCT fold
  FROM (SELECT fold, class, n, n AS row_count FROM sqlnb_tally WHERE feature IN ('')) AS f
), parts AS NOT MATERIALIZED (  -- each fold's counts, once for every fold that they train for
  SELECT folds.fold, counts.class, counts.n
  FROM (SELECT fold, class, n, n AS row_count FROM sqlnb_tally WHERE feature IN ('')) AS counts
  JOIN folds ON counts.fold <> folds.fold
)
SELECT parts.fold, parts.class, CAST(SUM(parts.n) AS BIGINT) AS n
FROM parts
GROUP BY parts.fold, parts.class
HAVING SUM(parts.n) <> 0;

CREATE TEMPORARY TABLE sqlnb_held_out_categorical_counts AS
WITH folds AS (
  SELECT DISTINCT fold
  FROM (SELECT fold, class, n, n AS row_count FROM sqlnb_tally WHERE feature IN ('')) AS f
), parts AS NOT MATERIALIZED (  -- each fold's counts, once for every fold that they train for
  SELECT folds.fold, counts.feature, counts.value, counts.class, counts.n
  FROM (
    SELECT *
    FROM sqlnb_tally
    WHERE feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety') AND fold IS NOT NULL
      AND class IS NOT NULL
  ) AS counts
  JOIN folds ON counts.fold <> folds.fold
)
SELECT parts.fold, parts.feature, parts.value, parts.class, CAST(SUM(parts.n) AS BIGINT) AS n
FROM parts
GROUP BY parts.fold, parts.feature, parts.value, parts.class
HAVING SUM(parts.n) <> 0;

SELECT COUNT(*) AS row_count
FROM (
  SELECT COUNT(*) AS n
  FROM (SELECT DISTINCT feature, value FROM sqlnb_held_out_categorical_counts AS c) AS seen
  HAVING COUNT(*) > 375000
) AS t;

CREATE TEMPORARY TABLE sqlnb_priors AS
SELECT fold, class, n, CAST(n AS DOUBLE) / SUM(CAST(n AS DOUBLE)) OVER (PARTITION BY fold) AS p
FROM sqlnb_held_out_class_counts;

CREATE TEMPORARY TABLE sqlnb_likelihoods AS
WITH seen AS (  -- Every value that was seen.
  SELECT DISTINCT fold, feature, value FROM sqlnb_held_out_categorical_counts AS counts
), grid AS (  -- Every value with every class. Where the two never met, n is 0.
  SELECT seen.fold, seen.feature, seen.value, priors.class, CAST(COALESCE(counts.n, 0) AS BIGINT) AS n
  FROM seen
  JOIN sqlnb_priors AS priors ON priors.fold = seen.fold
  LEFT JOIN sqlnb_held_out_categorical_counts AS counts
    ON counts.fold = seen.fold AND counts.feature = seen.feature AND counts.value = seen.value
      AND counts.class = priors.class
)
SELECT
  fold, feature, value, class, n,
  (CAST(n AS DOUBLE) + 1.0e0)
    / (CAST(SUM(n) OVER (PARTITION BY fold, feature, class) AS DOUBLE)
      + 1.0e0 * COUNT(*) OVER (PARTITION BY fold, feature, class)) AS p
FROM grid;

WITH classes AS (  -- The classes, in the order that breaks ties.
  SELECT
    fold, class, n, p,
    DENSE_RANK() OVER (ORDER BY class ASC) AS class_index,
    class COLLATE "C" AS label,
    LN(p) AS log_prior,
    DENSE_RANK() OVER (ORDER BY fold ASC) AS fold_index,
    CAST(fold AS TEXT) COLLATE "C" AS fold_label
  FROM sqlnb_priors
)
SELECT class_index, fold_index, label, fold_label, log_prior FROM classes;

SELECT feature, value AS value, MAX(ABS(LN(model.p))) AS term
FROM sqlnb_likelihoods AS model
WHERE
  feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety') AND model.feature IN (
    SELECT feature
    FROM sqlnb_likelihoods AS t
    GROUP BY feature
    HAVING COUNT(*) <= 20000
  )
GROUP BY feature, value;

CREATE TEMPORARY TABLE sqlnb_all_class_counts AS
WITH parts AS (
  SELECT class, n
  FROM (
    SELECT *
    FROM (SELECT fold, class, n, n AS row_count FROM sqlnb_tally WHERE feature IN ('')) AS label_counts
  ) AS added
)
SELECT parts.class, CAST(SUM(parts.n) AS BIGINT) AS n
FROM parts
GROUP BY parts.class
HAVING SUM(parts.n) <> 0;

CREATE TEMPORARY TABLE sqlnb_all_categorical_counts AS
WITH parts AS (
  SELECT feature, value, class, n
  FROM (
    SELECT *
    FROM (
      SELECT *
      FROM sqlnb_tally
      WHERE feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety') AND fold IS NOT NULL
        AND class IS NOT NULL
    ) AS tallied
  ) AS added
)
SELECT parts.feature, parts.value, parts.class, CAST(SUM(parts.n) AS BIGINT) AS n
FROM parts
GROUP BY parts.feature, parts.value, parts.class
HAVING SUM(parts.n) <> 0;

CREATE TEMPORARY TABLE sqlnb_priors_2 AS
SELECT class, n, CAST(n AS DOUBLE) / SUM(CAST(n AS DOUBLE)) OVER () AS p FROM sqlnb_all_class_counts;

CREATE TEMPORARY TABLE sqlnb_likelihoods_2 AS
WITH seen AS (  -- Every value that was seen.
  SELECT DISTINCT feature, value FROM sqlnb_all_categorical_counts AS counts
), grid AS (  -- Every value with every class. Where the two never met, n is 0.
  SELECT seen.feature, seen.value, priors.class, CAST(COALESCE(counts.n, 0) AS BIGINT) AS n
  FROM seen
  CROSS JOIN sqlnb_priors_2 AS priors
  LEFT JOIN sqlnb_all_categorical_counts AS counts
    ON counts.feature = seen.feature AND counts.value = seen.value AND counts.class = priors.class
)
SELECT
  feature, value, class, n,
  (CAST(n AS DOUBLE) + 1.0e0)
    / (CAST(SUM(n) OVER (PARTITION BY feature, class) AS DOUBLE)
      + 1.0e0 * COUNT(*) OVER (PARTITION BY feature, class)) AS p
FROM grid;

WITH by_value AS (
  SELECT feature, value, SUM(n) AS total, MAX(n) AS commonest
  FROM sqlnb_likelihoods_2 AS likelihoods
  GROUP BY feature, value
), by_class AS (
  SELECT feature, SUM(n) AS total FROM sqlnb_likelihoods_2 AS likelihoods GROUP BY feature, class
), blind AS (  -- Always guessing the commonest class would make this many mistakes.
  SELECT feature, SUM(total) - MAX(total) AS mistakes FROM by_class GROUP BY feature
)
SELECT by_value.feature AS feature
FROM by_value
JOIN blind ON blind.feature = by_value.feature
GROUP BY by_value.feature, blind.mistakes
HAVING 100 * SUM(total - commonest) < blind.mistakes AND SUM(total) >= 5 * COUNT(*);

DROP TABLE IF EXISTS sqlnb_likelihoods_2;

DROP TABLE IF EXISTS sqlnb_priors_2;

DROP TABLE IF EXISTS sqlnb_all_categorical_counts;

DROP TABLE IF EXISTS sqlnb_all_class_counts;

CREATE TEMPORARY TABLE sqlnb_outcomes AS
WITH classes AS (  -- The classes, in the order that breaks ties.
  SELECT
    fold, class, n, p,
    DENSE_RANK() OVER (ORDER BY class ASC) AS class_index,
    class COLLATE "C" AS label,
    LN(p) AS log_prior,
    DENSE_RANK() OVER (ORDER BY fold ASC) AS fold_index,
    CAST(fold AS TEXT) COLLATE "C" AS fold_label
  FROM sqlnb_priors
), folds AS (
  SELECT source.*, source."nb_fold" - 1 + 1 AS nb_fold_2
  FROM (
    SELECT source.*
    FROM (SELECT source.* FROM sqlnb_folded AS source WHERE source."nb_fold" IN (1, 2, 3, 4, 5)) AS source
    WHERE source."class" COLLATE "C" IS NOT NULL
  ) AS source
), lookup AS (
  SELECT model.fold, classes.fold_index, classes.class_index, model.feature, model.value, LN(model.p) AS term
  FROM sqlnb_likelihoods AS model
  JOIN classes ON classes.fold = model.fold AND classes.class = model.class
  WHERE model.feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety')
), lookups AS (
  SELECT fold_index AS fold_place, class_index, feature, value, term FROM lookup
), members(feature, start, size, stride, places) AS (
  VALUES
    ('buying' COLLATE "C", 0, 500, 1, 5),
    ('maint' COLLATE "C", 0, 500, 5, 5),
    ('doors' COLLATE "C", 0, 500, 25, 5),
    ('persons' COLLATE "C", 0, 500, 125, 4),
    ('lug_boot' COLLATE "C", 2500, 16, 1, 4),
    ('safety' COLLATE "C", 2500, 16, 4, 4)
), by_value AS (  -- Lists are quicker than an aggregate for each class. A fold may lack a class.
  SELECT
    fold_place, feature, value,
    LIST(class_index) AS classes,
    LIST(term) AS terms,
    SUM(CASE WHEN class_index = 1 THEN term ELSE 0 END) AS first_term
  FROM lookups AS terms
  GROUP BY fold_place, feature, value
), value_terms AS (  -- place 1 is for a value that was never seen
  SELECT
    fold_place, feature,
    DENSE_RANK() OVER (PARTITION BY feature ORDER BY value ASC) + 1 AS place,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 2)) - first_term AS term_2,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 3)) - first_term AS term_3,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 4)) - first_term AS term_4
  FROM by_value
), combinations AS (
  SELECT members.*, UNNEST(RANGE(size * 5)) AS turn FROM members
), bundles AS MATERIALIZED (  -- the summed terms of each combination of values, relative to the first class
  SELECT
    start + turn AS counter,
    COUNT(value_terms.place) AS found,
    EXP(COALESCE(SUM(term_2), 0)) AS term_2,
    EXP(COALESCE(SUM(term_3), 0)) AS term_3,
    EXP(COALESCE(SUM(term_4), 0)) AS term_4
  FROM combinations
  LEFT JOIN value_terms
    ON value_terms.feature = combinations.feature AND value_terms.fold_place = DIVIDE(turn, size) + 1
      AND value_terms.place = DIVIDE(turn, stride) % places + 1
  GROUP BY start + turn
), bundle AS (
  SELECT
    codes.counter + 656 AS code,
    found,
    ARRAY_EXTRACT('[0.25625000000000003, 0.25625000000000003, 0.25625000000000003, 0.25625000000000003, 0.2583333333333334]'::DOUBLE[],
      DIVIDE(codes.counter - 0, 500) + 1) AS term_1,
    term_2
      * ARRAY_EXTRACT('[0.09374999999999999, 0.09374999999999999, 0.09374999999999999, 0.09374999999999999, 0.09166666666666666]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_2,
    term_3
      * ARRAY_EXTRACT('[0.5895833333333333, 0.5895833333333333, 0.5895833333333333, 0.5895833333333333, 0.5916666666666667]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_3,
    term_4
      * ARRAY_EXTRACT('[0.060416666666666674, 0.060416666666666674, 0.060416666666666674, 0.060416666666666674, 0.05833333333333333]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_4
  FROM RANGE(0, 2500) AS codes(counter)
  LEFT JOIN bundles AS sums ON sums.counter = codes.counter
), bundle_2 AS (
  SELECT codes.counter + -2479 AS code, sums.* EXCLUDE (counter)
  FROM RANGE(2500, 2580) AS codes(counter)
  LEFT JOIN bundles AS sums ON sums.counter = codes.counter
), cells AS (
  SELECT
    source.*,
    CAST(GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'), source."buying" COLLATE "C"),
      CASE
        WHEN source."buying" IS NOT NULL
          THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'),
            TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
              WHEN REGEXP_MATCHES(source."buying", '[＄-ｚ]')
                THEN TRANSLATE(source."buying",
                  '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                  '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
              ELSE source."buying"
            END)),
              '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
            1)
        ELSE 1
      END),
      1)
      * 1.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'), source."maint" COLLATE "C"),
        CASE
          WHEN source."maint" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."maint", '[＄-ｚ]')
                  THEN TRANSLATE(source."maint",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."maint"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 5.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|2|3|4|5more', '|'), source."doors" COLLATE "C"),
        CASE
          WHEN source."doors" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|2|3|4|5more', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."doors", '[＄-ｚ]')
                  THEN TRANSLATE(source."doors",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."doors"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 25.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|2|4|more', '|'), source."persons" COLLATE "C"),
        CASE
          WHEN source."persons" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|2|4|more', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."persons", '[＄-ｚ]')
                  THEN TRANSLATE(source."persons",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."persons"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 125.0e0
      + nb_fold_2 * 500.0e0 AS BIGINT) AS nb_code,
    CAST(GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|big|med|small', '|'), source."lug_boot" COLLATE "C"),
      CASE
        WHEN source."lug_boot" IS NOT NULL
          THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|big|med|small', '|'),
            TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
              WHEN REGEXP_MATCHES(source."lug_boot", '[＄-ｚ]')
                THEN TRANSLATE(source."lug_boot",
                  '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                  '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
              ELSE source."lug_boot"
            END)),
              '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
            1)
        ELSE 1
      END),
      1)
      * 1.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med', '|'), source."safety" COLLATE "C"),
        CASE
          WHEN source."safety" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."safety", '[＄-ｚ]')
                  THEN TRANSLATE(source."safety",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."safety"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 4.0e0
      + nb_fold_2 * 16.0e0 AS BIGINT) AS nb_code_2
  FROM folds AS source
), scores AS (
  -- Each class's prior, times a factor for each column. A NULL or unseen value has 1. Some terms are relative to the
  -- first class's.
  SELECT
    source.*, bundle.term_1 AS nb_score_acc,
    bundle.term_2 * bundle_2.term_2 AS nb_score_good,
    bundle.term_3 * bundle_2.term_3 AS nb_score_unacc,
    bundle.term_4 * bundle_2.term_4 AS nb_score_vgood
  FROM cells AS source
  JOIN bundle ON nb_code % 3156 = bundle.code % 3156
  JOIN bundle_2 ON nb_code_2 % 101 = bundle_2.code % 101
), best AS (
  SELECT
    source.*,
    CASE
      WHEN nb_score_acc >= nb_score_good AND nb_score_acc >= nb_score_unacc AND nb_score_acc >= nb_score_vgood
        THEN nb_score_acc
      WHEN nb_score_good >= nb_score_unacc AND nb_score_good >= nb_score_vgood THEN nb_score_good
      WHEN nb_score_unacc >= nb_score_vgood THEN nb_score_unacc
      ELSE nb_score_vgood
    END AS nb_best
  FROM scores AS source
), odds AS (  -- Of equal odds, the first wins.
  SELECT
    source.*,
    CASE
      WHEN nb_score_acc >= nb_best * 0.999999999e0 THEN 1
      WHEN nb_score_good >= nb_best * 0.999999999e0 THEN 2
      WHEN nb_score_unacc >= nb_best * 0.999999999e0 THEN 3
      ELSE 4
    END AS nb_likeliest
  FROM best AS source
), totals AS (
  SELECT source.*, nb_score_acc + nb_score_good + nb_score_unacc + nb_score_vgood AS nb_total
  FROM odds AS source
), logarithms AS (
  SELECT
    source.*,
    CASE WHEN nb_score_acc > 0 THEN LN(nb_score_acc) ELSE -1e+300 END AS nb_ln,
    CASE WHEN nb_score_good > 0 THEN LN(nb_score_good) ELSE -1e+300 END AS nb_ln_2,
    CASE WHEN nb_score_unacc > 0 THEN LN(nb_score_unacc) ELSE -1e+300 END AS nb_ln_3,
    CASE WHEN nb_score_vgood > 0 THEN LN(nb_score_vgood) ELSE -1e+300 END AS nb_ln_4
  FROM totals AS source
), labels AS (
  SELECT
    source.*,
    GREATEST(LIST_POSITION(STRING_SPLIT('-|acc|good|unacc|vgood', '|'), source."class" COLLATE "C"), 1) - 1 AS nb_actual
  FROM logarithms AS source
), own_scores AS (
  SELECT
    source.*,
    CASE nb_actual WHEN 1 THEN nb_ln WHEN 2 THEN nb_ln_2 WHEN 3 THEN nb_ln_3 WHEN 4 THEN nb_ln_4 END AS nb_own_score
  FROM labels AS source
), scored AS (
  SELECT
    source."nb_fold" AS fold,
    source."class" COLLATE "C" AS label_value,
    nb_likeliest AS choice,
    CASE nb_actual
      WHEN 1 THEN nb_score_acc
      WHEN 2 THEN nb_score_good
      WHEN 3 THEN nb_score_unacc
      WHEN 4 THEN nb_score_vgood
    END
      / nb_total AS p,
    1 AS weight
  FROM own_scores AS source
), counted AS (  -- p is the posterior of the row's own class, and NULL if the model doesn't know that class
  SELECT
    fold, label_value, choice,
    SUM(weight) AS row_count,
    SUM(CASE WHEN p IS NULL THEN 0 ELSE weight END) AS known,
    SUM(weight
      * -LN(CASE
        WHEN p < 2.220446049250313e-16 THEN 2.220446049250313e-16
        WHEN p > 1 - 2.220446049250313e-16 THEN 1 - 2.220446049250313e-16
        ELSE p
      END)) AS loss
  FROM scored
  GROUP BY fold, label_value, choice
), ranked_priors AS (  -- the prior alone would always choose the first of these
  SELECT fold, label, p, ROW_NUMBER() OVER (PARTITION BY fold ORDER BY p DESC, class_index ASC) AS place
  FROM classes
)
SELECT
  chosen.fold_index AS fold,
  COALESCE(counted.label_value COLLATE "C", counted.label_value COLLATE "C") AS actual,
  chosen.label AS predicted, counted.row_count AS row_count, counted.known AS known,
  COALESCE(counted.loss, 0) AS loss,
  CASE WHEN ranked_priors.place = 1 THEN counted.row_count ELSE 0 END AS prior_hits,
  -counted.known * LN(COALESCE(ranked_priors.p, 1)) AS prior_loss
FROM counted
JOIN classes AS chosen ON chosen.fold = counted.fold AND chosen.class_index = counted.choice
LEFT JOIN ranked_priors
  ON ranked_priors.fold = counted.fold
    AND ranked_priors.label = COALESCE(counted.label_value COLLATE "C", counted.label_value COLLATE "C");

WITH classes_2 AS (  -- The classes, in the order that breaks ties.
  SELECT
    fold, class, n, p,
    DENSE_RANK() OVER (ORDER BY class ASC) AS class_index,
    class COLLATE "C" AS label,
    LN(p) AS log_prior,
    DENSE_RANK() OVER (ORDER BY fold ASC) AS fold_index,
    CAST(fold AS TEXT) COLLATE "C" AS fold_label
  FROM sqlnb_priors
), folds_2 AS (
  SELECT source.*, source."nb_fold" - 1 + 1 AS nb_fold_2
  FROM (
    SELECT source.*
    FROM (SELECT source.* FROM sqlnb_folded AS source WHERE source."nb_fold" IN (1, 2, 3, 4, 5)) AS source
    WHERE source."class" COLLATE "C" IS NOT NULL
  ) AS source
), lookup_2 AS (
  SELECT model.fold, classes.fold_index, classes.class_index, model.feature, model.value, LN(model.p) AS term
  FROM sqlnb_likelihoods AS model
  JOIN classes_2 AS classes ON classes.fold = model.fold AND classes.class = model.class
  WHERE model.feature IN ('buying', 'maint', 'doors', 'persons', 'lug_boot', 'safety')
), lookups_2 AS (
  SELECT fold_index AS fold_place, class_index, feature, value, term FROM lookup_2 AS lookup
), members_2(feature, start, size, stride, places) AS (
  VALUES
    ('buying' COLLATE "C", 0, 500, 1, 5),
    ('maint' COLLATE "C", 0, 500, 5, 5),
    ('doors' COLLATE "C", 0, 500, 25, 5),
    ('persons' COLLATE "C", 0, 500, 125, 4),
    ('lug_boot' COLLATE "C", 2500, 16, 1, 4),
    ('safety' COLLATE "C", 2500, 16, 4, 4)
), by_value_2 AS (  -- Lists are quicker than an aggregate for each class. A fold may lack a class.
  SELECT
    fold_place, feature, value,
    LIST(class_index) AS classes,
    LIST(term) AS terms,
    SUM(CASE WHEN class_index = 1 THEN term ELSE 0 END) AS first_term
  FROM lookups_2 AS terms
  GROUP BY fold_place, feature, value
), value_terms_2 AS (  -- place 1 is for a value that was never seen
  SELECT
    fold_place, feature,
    DENSE_RANK() OVER (PARTITION BY feature ORDER BY value ASC) + 1 AS place,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 2)) - first_term AS term_2,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 3)) - first_term AS term_3,
    LIST_EXTRACT(terms, LIST_POSITION(classes, 4)) - first_term AS term_4
  FROM by_value_2 AS by_value
), combinations_2 AS (
  SELECT members.*, UNNEST(RANGE(size * 5)) AS turn FROM members_2 AS members
), bundles_2 AS MATERIALIZED (  -- the summed terms of each combination of values, relative to the first class
  SELECT
    start + turn AS counter,
    COUNT(value_terms.place) AS found,
    COALESCE(SUM(term_2), 0) AS term_2,
    COALESCE(SUM(term_3), 0) AS term_3,
    COALESCE(SUM(term_4), 0) AS term_4
  FROM combinations_2 AS combinations
  LEFT JOIN value_terms_2 AS value_terms
    ON value_terms.feature = combinations.feature AND value_terms.fold_place = DIVIDE(turn, size) + 1
      AND value_terms.place = DIVIDE(turn, stride) % places + 1
  GROUP BY start + turn
), bundle_3 AS (
  SELECT
    codes.counter + 656 AS code,
    found,
    ARRAY_EXTRACT('[-1.361601748529519, -1.361601748529519, -1.361601748529519, -1.361601748529519, -1.3535045382968995]'::DOUBLE[],
      DIVIDE(codes.counter - 0, 500) + 1) AS term_1,
    term_2
      + ARRAY_EXTRACT('[-2.367123614131617, -2.367123614131617, -2.367123614131617, -2.367123614131617, -2.3895964699836756]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_2,
    term_3
      + ARRAY_EXTRACT('[-0.528339206258699, -0.528339206258699, -0.528339206258699, -0.528339206258699, -0.5248118657407306]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_3,
    term_4
      + ARRAY_EXTRACT('[-2.8064902739154625, -2.8064902739154625, -2.8064902739154625, -2.8064902739154625, -2.841581593726733]'::DOUBLE[],
        DIVIDE(codes.counter - 0, 500) + 1) AS term_4
  FROM RANGE(0, 2500) AS codes(counter)
  LEFT JOIN bundles_2 AS sums ON sums.counter = codes.counter
), bundle_2_2 AS (
  SELECT codes.counter + -2479 AS code, sums.* EXCLUDE (counter)
  FROM RANGE(2500, 2580) AS codes(counter)
  LEFT JOIN bundles_2 AS sums ON sums.counter = codes.counter
), cells_2 AS (
  SELECT
    source.*,
    CAST(GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'), source."buying" COLLATE "C"),
      CASE
        WHEN source."buying" IS NOT NULL
          THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'),
            TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
              WHEN REGEXP_MATCHES(source."buying", '[＄-ｚ]')
                THEN TRANSLATE(source."buying",
                  '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                  '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
              ELSE source."buying"
            END)),
              '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
            1)
        ELSE 1
      END),
      1)
      * 1.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'), source."maint" COLLATE "C"),
        CASE
          WHEN source."maint" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med|vhigh', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."maint", '[＄-ｚ]')
                  THEN TRANSLATE(source."maint",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."maint"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 5.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|2|3|4|5more', '|'), source."doors" COLLATE "C"),
        CASE
          WHEN source."doors" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|2|3|4|5more', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."doors", '[＄-ｚ]')
                  THEN TRANSLATE(source."doors",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."doors"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 25.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|2|4|more', '|'), source."persons" COLLATE "C"),
        CASE
          WHEN source."persons" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|2|4|more', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."persons", '[＄-ｚ]')
                  THEN TRANSLATE(source."persons",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."persons"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 125.0e0
      + nb_fold_2 * 500.0e0 AS BIGINT) AS nb_code,
    CAST(GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|big|med|small', '|'), source."lug_boot" COLLATE "C"),
      CASE
        WHEN source."lug_boot" IS NOT NULL
          THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|big|med|small', '|'),
            TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
              WHEN REGEXP_MATCHES(source."lug_boot", '[＄-ｚ]')
                THEN TRANSLATE(source."lug_boot",
                  '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                  '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
              ELSE source."lug_boot"
            END)),
              '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
            1)
        ELSE 1
      END),
      1)
      * 1.0e0
      + GREATEST(COALESCE(LIST_POSITION(STRING_SPLIT('-|high|low|med', '|'), source."safety" COLLATE "C"),
        CASE
          WHEN source."safety" IS NOT NULL
            THEN GREATEST(LIST_POSITION(STRING_SPLIT('-|high|low|med', '|'),
              TRIM(REGEXP_REPLACE(LOWER(NFC_NORMALIZE(CASE
                WHEN REGEXP_MATCHES(source."safety", '[＄-ｚ]')
                  THEN TRANSLATE(source."safety",
                    '０１２３４５６７８９ａｂｃｄｅｆｇｈｉｊｋｌｍｎｏｐｑｒｓｔｕｖｗｘｙｚＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳＴＵＶＷＸＹＺ．－／＋％＄＜＞＝＿（）',
                    '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-/+%$<>=_()')
                ELSE source."safety"
              END)),
                '[\s\pZ]+', ' ', 'g')) COLLATE "C"),
              1)
          ELSE 1
        END),
        1)
        * 4.0e0
      + nb_fold_2 * 16.0e0 AS BIGINT) AS nb_code_2
  FROM folds_2 AS source
), scores_2 AS (
  -- Each class's ln prior, plus a term for each column. A NULL or unseen value adds 0. Some terms are relative to the
  -- first class's.
  SELECT
    source.*, bundle.term_1 AS nb_score_acc,
    bundle.term_2 + bundle_2.term_2 AS nb_score_good,
    bundle.term_3 + bundle_2.term_3 AS nb_score_unacc,
    bundle.term_4 + bundle_2.term_4 AS nb_score_vgood
  FROM cells_2 AS source
  JOIN bundle_3 AS bundle ON nb_code % 3156 = bundle.code % 3156
  JOIN bundle_2_2 AS bundle_2 ON nb_code_2 % 101 = bundle_2.code % 101
), best_2 AS (
  SELECT
    source.*,
    GREATEST(nb_score_acc, nb_score_good, nb_score_unacc, nb_score_vgood) AS nb_best,
    GREATEST(LIST_POSITION(STRING_SPLIT('-|acc|good|unacc|vgood', '|'), source."class" COLLATE "C"), 1) - 1 AS nb_actual
  FROM scores_2 AS source
), runners_up_2 AS (
  SELECT
    source.*,
    GREATEST(CASE WHEN nb_score_acc - nb_best < 0 THEN nb_score_acc - nb_best ELSE -1e+300 END,
      CASE WHEN nb_score_good - nb_best < 0 THEN nb_score_good - nb_best ELSE -1e+300 END,
      CASE WHEN nb_score_unacc - nb_best < 0 THEN nb_score_unacc - nb_best ELSE -1e+300 END,
      CASE WHEN nb_score_vgood - nb_best < 0 THEN nb_score_vgood - nb_best ELSE -1e+300 END) AS nb_runner_up
  FROM best_2 AS source
), scored_2 AS (
  SELECT
    nb_actual AS actual, 1 AS weight,
    source."nb_fold" - 1 + 1 AS fold,
    CASE WHEN nb_score_acc - nb_best < 0 THEN 0 ELSE 1 END + CASE WHEN nb_score_good - nb_best < 0 THEN 0 ELSE 1 END
      + CASE WHEN nb_score_unacc - nb_best < 0 THEN 0 ELSE 1 END
      + CASE WHEN nb_score_vgood - nb_best < 0 THEN 0 ELSE 1 END AS leaders,
    nb_runner_up AS runner_up,
    CASE WHEN nb_score_acc - nb_best < 0 THEN EXP(nb_score_acc - nb_best - nb_runner_up) ELSE 0 END
      + CASE WHEN nb_score_good - nb_best < 0 THEN EXP(nb_score_good - nb_best - nb_runner_up) ELSE 0 END
      + CASE WHEN nb_score_unacc - nb_best < 0 THEN EXP(nb_score_unacc - nb_best - nb_runner_up) ELSE 0 END
      + CASE WHEN nb_score_vgood - nb_best < 0 THEN EXP(nb_score_vgood - nb_best - nb_runner_up) ELSE 0 END AS rest,
    nb_score_acc - nb_best AS margin_1,
    nb_score_good - nb_best AS margin_2,
    nb_score_unacc - nb_best AS margin_3,
    nb_score_vgood - nb_best AS margin_4
  FROM runners_up_2 AS source
  WHERE nb_actual > 0
), class_margins_2 AS (
  SELECT
    weight, fold, leaders, runner_up, rest,
    UNNEST(['acc', 'good', 'unacc', 'vgood']) COLLATE "C" AS label,
    UNNEST([1, 2, 3, 4]) AS label_place,
    UNNEST([CASE WHEN actual = 1 THEN 1 ELSE 0 END, CASE WHEN actual = 2 THEN 1 ELSE 0 END,
      CASE WHEN actual = 3 THEN 1 ELSE 0 END, CASE WHEN actual = 4 THEN 1 ELSE 0 END]) AS is_actual,
    UNNEST([margin_1, margin_2, margin_3, margin_4]) AS margin
  FROM scored_2 AS scored
), odds_2 AS (  -- The odds of a class that leads alone are taken against the runner-up, so that they cannot overflow.
  SELECT
    fold, label, label_place, is_actual, weight,
    EXP(margin) / (leaders + rest * EXP(runner_up)) AS probability,
    GREATEST(-1e250,
      LEAST(1e250,
        CASE
          WHEN margin = 0 AND leaders = 1 THEN -runner_up - LN(GREATEST(rest, 1))
          ELSE margin - LN(GREATEST(leaders + rest * EXP(runner_up) - EXP(margin), 1))
        END)) AS log_odds
  FROM class_margins_2 AS margins
), ranked AS (
  -- Rounding keeps the errors of the arithmetic from ranking rows that are tied.
  SELECT
    fold, label, label_place,
    is_actual * weight AS positives,
    (1 - is_actual) * weight AS negatives,
    probability,
    FLOOR(log_odds * 1000000000.0e0 + 0.5e0) / 1000000000.0e0 AS log_odds
  FROM odds_2 AS odds
), own AS (
  SELECT ranked.fold AS fold, label, log_odds, probability, positives, negatives FROM ranked
), points AS (  -- The rows are ranked within bands of log odds, so that no window has to hold all of them.
  SELECT
    fold, label, log_odds,
    MAX(ranked.probability) AS probability,
    CAST(SUM(ranked.positives) AS DOUBLE) AS positives,
    CAST(SUM(ranked.negatives) AS DOUBLE) AS negatives,
    CAST(FLOOR(20 * GREATEST(-1000, LEAST(1000, log_odds))) AS INT) AS band
  FROM own AS ranked
  GROUP BY fold, label, log_odds
), band_totals AS (
  SELECT fold, label, band, SUM(positives) AS band_positives, SUM(negatives) AS band_negatives
  FROM points
  GROUP BY fold, label, band
), bands AS (
  SELECT
    fold, label, band,
    SUM(band_positives) OVER (PARTITION BY fold, label ORDER BY band DESC) - band_positives AS positives_above,
    SUM(band_negatives) OVER (PARTITION BY fold, label ORDER BY band DESC) - band_negatives AS negatives_above
  FROM band_totals
), curve AS (
  SELECT
    points.fold AS fold, points.label AS label, probability, points.positives AS positives,
    points.negatives AS negatives,
    positives_above
      + SUM(points.positives) OVER (PARTITION BY points.fold, points.label, points.band
        ORDER BY log_odds DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS true_positives,
    negatives_above
      + SUM(points.negatives) OVER (PARTITION BY points.fold, points.label, points.band
        ORDER BY log_odds DESC ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS false_positives
  FROM points
  JOIN bands ON bands.fold = points.fold AND bands.label = points.label AND bands.band = points.band
), by_class AS (  -- Each class is ranked against the rest. A positive and a negative that are tied count half.
  SELECT
    fold, label,
    SUM(negatives * (true_positives - positives / 2)) / NULLIF(SUM(positives) * SUM(negatives), 0) AS area,
    SUM(positives * true_positives / (true_positives + false_positives)) / NULLIF(SUM(positives), 0) AS mean_precision
  FROM curve
  GROUP BY fold, label
)
SELECT fold, AVG(area) AS roc_auc, MAX(CASE WHEN FALSE THEN mean_precision END) AS average_precision
FROM by_class
GROUP BY fold;

WITH sides AS (  -- each outcome counts once for its actual class and once for its predicted class
  SELECT
    fold, actual AS label, row_count AS owned, 0 AS chosen,
    CASE WHEN actual = predicted THEN row_count ELSE 0 END AS hits
  FROM sqlnb_outcomes AS outcomes
  UNION ALL SELECT fold, predicted AS label, 0 AS owned, row_count AS chosen, 0 AS hits FROM sqlnb_outcomes AS outcomes
), by_class AS (
  SELECT
    fold, label,
    SUM(owned) AS support,
    CAST(SUM(hits) AS DOUBLE) / NULLIF(SUM(chosen), 0) AS class_precision,
    CAST(SUM(hits) AS DOUBLE) / NULLIF(SUM(owned), 0) AS recall,
    CAST(2 * SUM(hits) AS DOUBLE) / (SUM(owned) + SUM(chosen)) AS f1
  FROM sides
  GROUP BY fold, label
), overall AS (
  SELECT
    fold,
    SUM(row_count) AS all_rows,
    SUM(known) AS known_rows,
    CAST(SUM(CASE WHEN actual = predicted THEN row_count ELSE 0 END) AS DOUBLE) / SUM(row_count) AS accuracy,
    SUM(loss) / NULLIF(SUM(known), 0) AS log_loss,
    CAST(SUM(prior_hits) AS DOUBLE) / SUM(row_count) AS baseline_accuracy,
    SUM(prior_loss) / NULLIF(SUM(known), 0) AS baseline_log_loss
  FROM sqlnb_outcomes AS outcomes
  GROUP BY fold
), over_classes AS (
  SELECT fold, AVG(CASE WHEN support > 0 THEN recall END) AS balanced_accuracy, AVG(f1) AS macro_f1
  FROM by_class
  GROUP BY fold
)
SELECT
  overall.fold AS fold, all_rows, known_rows, accuracy, balanced_accuracy, macro_f1, log_loss, baseline_accuracy,
  baseline_log_loss
FROM overall
JOIN over_classes ON over_classes.fold = overall.fold;

DROP TABLE IF EXISTS sqlnb_outcomes;

DROP TABLE IF EXISTS sqlnb_likelihoods;

DROP TABLE IF EXISTS sqlnb_priors;

DROP TABLE IF EXISTS sqlnb_held_out_categorical_counts;

DROP TABLE IF EXISTS sqlnb_held_out_class_counts;

DROP TABLE IF EXISTS sqlnb_tally;

DROP TABLE IF EXISTS sqlnb_sample;

DROP TABLE IF EXISTS sqlnb_folded;

DROP TABLE IF EXISTS sqlnb_dealt;

DROP TABLE IF EXISTS sqlnb_keyed;
