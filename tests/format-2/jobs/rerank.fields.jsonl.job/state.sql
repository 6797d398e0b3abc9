BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.fields.partial.jsonl','dbce7460b9b2194e2adae2f7b1b2b4c8d3998805f6873f1668b559f95a6ec2f1',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(3.16e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'EA519C67D20D35106B972D68469AD1A1E7D2229691289DF5ADFEF007B754FD71',1,'{"order": [23, 2, 13, 11, 14, 19, 20, 18, 3, 7, 17, 9, 1, 0, 5, 24, 4, 10, 8, 21, 15, 12, 6, 22, 16], "scores": [0.8888888888888888, 0.8888886888888888, 0.7777777777777778, 0.7777775777777778, 0.7777773777777778, 0.6666666666666666, 0.6666664666666666, 0.6666662666666666, 0.5555555555555556, 0.5555553555555556, 0.5555551555555556, 0.4444444444444444, 0.4444442444444444, 0.4444440444444444, 0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 0.2222222222222222, 0.2222220222222222, 0.2222218222222222, 0.1111111111111111, 0.1111109111111111, 4e-07, 2e-07, 0.0], "unjudged": [], "graded": true, "grades": [3, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, null, null, null], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "GradedHeats(window=20, effort=''medium'', final=True)", "prompt_hash": "142972b28f96f60c", "settled": 10, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
