BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(0.0);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'B2755AF893BA24B58B0EE3BD23C2EABAE24A4DFF1B91A43640E6B65316B5F56D',1,'{"order": [6, 16, 12, 15, 8, 10, 4, 5, 1, 0, 9, 17, 7, 3, 18, 19, 14, 11, 13, 2, 20, 21, 22, 23, 24], "scores": [0.8888888888888888, 0.7777777777777778, 0.7777775777777778, 0.6666666666666666, 0.6666664666666666, 0.5555555555555556, 0.5555553555555556, 0.5555551555555556, 0.4444444444444444, 0.4444442444444444, 0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 0.2222222222222222, 0.2222220222222222, 0.1111111111111111, 0.1111109111111111, 0.1111107111111111, 1.2e-06, 1e-06, 8e-07, 6e-07, 4e-07, 2e-07, 0.0], "unjudged": [20, 21, 22, 23, 24], "graded": true, "grades": [3, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, null, null, null, null, null], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "GradedHeats(window=20, effort=''low'', final=True)", "prompt_hash": "142972b28f96f60c", "settled": 20, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 1, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
