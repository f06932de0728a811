SELECT row_group, SUM(row_count) AS all_rows,
  SUM(CASE WHEN actual = predicted THEN row_count ELSE 0 END) AS hits,
  SUM(loss) / NULLIF(SUM(known), 0) AS log_loss,
  SUM(scores) AS all_scores,
  SUM(CASE WHEN :is_positive THEN row_count ELSE 0 END) AS positives,
  SUM(CASE WHEN :is_positive THEN 0 ELSE row_count END) AS negatives,
  SUM(CASE WHEN :is_flagged THEN row_count ELSE 0 END) AS flagged,
  SUM(CASE WHEN :is_flagged AND NOT :is_positive THEN row_count ELSE 0 END) AS false_alarms,
  SUM(CASE WHEN :is_positive AND NOT :is_flagged THEN row_count ELSE 0 END) AS misses
FROM :outcomes AS outcomes
GROUP BY row_group
