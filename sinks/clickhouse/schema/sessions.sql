SELECT
    s.session AS session, s.host AS host, s.uid AS uid, s.user AS user, s.login_user AS login_user,
    s.started AS started, s.last AS last, s.ended AS ended, s.cwd AS cwd, s.modes AS modes,
    s.prompts AS prompts, s.subagents AS subagents, s.hooked AS hooked,
    c.calls AS calls, c.failed AS failed, c.denied AS denied, c.unfinished AS unfinished, c.flagged AS flagged,
    s.log AS log
FROM
(
    SELECT
        e.log AS log, e.uid AS uid, e.session AS session, any(e.host) AS host,
        coalesce(nullIf(max(e.user), ''), toString(e.uid)) AS user,
        maxIf(e.login_user, e.route != 'transcript') AS login_user,
        min(e.time) AS started,
        max(e.time) AS last,
        toBool(maxIf(e.seq + 1, e.kind = 'SessionEnd') > maxIf(e.seq, e.kind = 'SessionStart')) AS ended,
        argMinIf(e.cwd, (e.time, e.seq), e.cwd != '') AS cwd,
        arraySort(groupUniqArrayIf(e.permission_mode, e.permission_mode != '')) AS modes,
        greatest(countIf(e.kind = 'UserPromptSubmit' AND NOT e.background), countIf(e.kind = 'TranscriptPrompt' AND e.agent_id = '')) AS prompts,
        uniqExactIf(e.agent_id, e.agent_id != '' AND e.tool != '') AS subagents,
        toBool(max(e.route != 'transcript')) AS hooked
    FROM
    (
        SELECT * FROM events WHERE ({{.Sessions}}) AND {{.OfSession}}
    ) AS e
    GROUP BY e.log, e.uid, e.session
) AS s
LEFT JOIN
(
    SELECT
        log, uid, session, count() AS calls, countIf(outcome = 'failed') AS failed, countIf(outcome = 'denied') AS denied,
        countIf(outcome = 'unfinished') AS unfinished, countIf(notEmpty(rules)) AS flagged
    FROM ({{.Calls}})
    GROUP BY log, uid, session
) AS c ON s.log = c.log AND s.uid = c.uid AND s.session = c.session
