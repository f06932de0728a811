SELECT :block AS nb_block,
  MIN(CASE WHEN :is_tested THEN :moment END) AS first_moment,
  MAX(CASE WHEN :is_tested THEN :moment END) AS last_moment,
  SUM(CASE WHEN :is_tested THEN 0 ELSE 1 END) AS untested
FROM :rows AS source
WHERE :block IS NOT NULL AND :weight > 0
GROUP BY :block
