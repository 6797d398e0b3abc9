BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.fallback-ranked.jsonl','7431779fe16def3fd134eae653bb7f6e02900eb5af0d7a585102cc7d6f8d26b1',2);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(2.98e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'EF298F00E419879D6CAB5B09FCC332F710B958C76BC57FC3B8484F3643500527',1,'{"order": [6, 22, 16, 12, 15, 8, 21, 10, 4, 5, 24, 1, 0, 9, 17, 7, 3, 18, 20, 19, 14, 11, 13, 2, 23], "scores": [0.8888888888888888, 0.7777777777777778, 0.7777775777777778, 0.7777773777777778, 0.6666666666666666, 0.6666664666666666, 0.6666662666666666, 0.5555555555555556, 0.5555553555555556, 0.5555551555555556, 0.4444444444444444, 0.4444442444444444, 0.4444440444444444, 0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 0.2222222222222222, 0.2222220222222222, 0.2222218222222222, 0.1111111111111111, 0.1111109111111111, 0.1111107111111111, 4e-07, 2e-07, 0.0], "unjudged": [], "graded": true, "grades": [3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "GradedHeats(window=20, effort=''medium'', final=True)", "prompt_hash": "142972b28f96f60c", "settled": 25, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 4, "echoes": 0}');
INSERT INTO "results" VALUES(X'DF85E81DBEBFA14BA8A4726C35C7C02D81E8F548C32028D0AD0714F85CA8F158',0,'{"order": [20, 21, 7, 13, 5, 17, 14, 15, 11, 19, 4, 10, 22, 18, 23, 1, 16, 6, 8, 24, 3, 9, 0, 2, 12], "scores": [0.8479677583778257, 0.8397339676722393, 0.8311430478583168, 0.8221891305219503, 0.8128673178375735, 0.8031737963569016, 0.7931059511841119, 0.7826624789529376, 0.7718434978390747, 0.7606506526772884, 0.7490872131147275, 0.7371581626286834, 0.679178699175393, 0.665410558746814, 0.6513548646660542, 0.6370307944803831, 0.6224593312018546, 0.6076631698328917, 0.5926665999540697, 0.5774953651858118, 0.5621765008857981, 0.5467381519846138, 0.5312093733737563, 0.5156199157230156, 0.5], "unjudged": [], "graded": false, "score_kind": "relevance", "model": "parity:v1", "method": "UserScorer", "prompt_hash": null, "settled": 25, "problems": ["parity:v1 took over from openai:gpt-6-luna: openai:gpt-6-luna answered 401: {\"type\": \"api_error\", \"message\": \"it failed\"} (no key was sent: pass api_key or set LLMRANK_API_KEY)"], "status": "replaced", "repairs": 0, "cuts": 0, "comparisons": 1, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
