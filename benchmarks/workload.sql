-- Synthetic tables for the benchmarks. Every cell is a hash of its row, so each run has the same.
-- First set their sizes: SET VARIABLE event_rows = 2000000; SET VARIABLE document_rows = 100000;

CREATE OR REPLACE TEMPORARY MACRO chance(r, stream) AS hash(r, stream) % 1000003 / 1000003;

-- A quarter of the cells take one of two values that go with the class k; the rest are uniform.
CREATE OR REPLACE TEMPORARY MACRO level(r, k, place, levels) AS
  'v' || place || '_' || CASE
    WHEN chance(r, 1000 + place) < 0.25 THEN (k * (place + 1) + hash(r, 3000 + place) % 2) % levels
    ELSE hash(r, 5000 + place) % levels
  END;

-- Bell-shaped, around a mean that rises with the class.
CREATE OR REPLACE TEMPORARY MACRO amount(r, k, place) AS
  0.2e0 * k * (place + 1) + 2 * (chance(r, 10 + place) + chance(r, 20 + place) + chance(r, 30 + place));

-- 12 text columns of 2 to 200 values, 4 numbers, 10 folds, and 4 classes of which the last has 40%.
CREATE OR REPLACE TABLE events AS
WITH numbered AS (
  SELECT r, CAST(least(floor(5 * chance(r, 1)), 3) AS INTEGER) AS k
  FROM range(getvariable('event_rows')) AS t(r)
)
SELECT
  level(r, k, 0, 2) AS c0, level(r, k, 1, 3) AS c1, level(r, k, 2, 4) AS c2,
  level(r, k, 3, 4) AS c3, level(r, k, 4, 5) AS c4, level(r, k, 5, 6) AS c5,
  level(r, k, 6, 8) AS c6, level(r, k, 7, 10) AS c7, level(r, k, 8, 12) AS c8,
  level(r, k, 9, 20) AS c9, level(r, k, 10, 50) AS c10, level(r, k, 11, 200) AS c11,
  amount(r, k, 0) AS x0, amount(r, k, 1) AS x1, amount(r, k, 2) AS x2, amount(r, k, 3) AS x3,
  CAST(floor(10 * chance(r, 2)) AS INTEGER) AS fold,
  'class' || k AS label
FROM numbered;

-- Words whose ranks fall off as in Zipf's law; one word in ten goes with the class.
CREATE OR REPLACE TEMPORARY MACRO document(r, k, vocabulary, words) AS
  array_to_string(list_transform(range(words), lambda w: 'w' || hex(
    (CAST(pow(vocabulary, chance(r, 100 + w)) AS BIGINT) + if(chance(r, 200 + w) < 0.1, 1000 * k, 0))
    * 7368787 % 16777216
  )), ' ') || '.';

CREATE OR REPLACE TABLE documents AS
WITH numbered AS (
  SELECT r, CAST(floor(4 * chance(r, 3)) AS INTEGER) AS k
  FROM range(getvariable('document_rows')) AS t(r)
)
SELECT document(r, k, 50000, 40) AS body, 'class' || k AS label
FROM numbered;
