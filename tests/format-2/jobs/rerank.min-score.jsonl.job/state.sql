BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('rerank.min-score.partial.jsonl','e80033dd9746cfa0e6cd82f1d44b28f490fae1cd583e411cc0001134850f2b95',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(2.49e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'6BB06589AC77777EBFC72BFAEEDB9AA717D70DA358AE59D5F97F0471B77BE606',1,'{"order": [6, 22, 16, 12, 15, 8, 21, 10, 4, 5], "scores": [0.8888888888888888, 0.7777777777777778, 0.7777775777777778, 0.7777773777777778, 0.6666666666666666, 0.6666664666666666, 0.6666662666666666, 0.5555555555555556, 0.5555553555555556, 0.5555551555555556], "unjudged": [], "graded": true, "grades": [3, 2, 2, 2, 2, 2, 2, 2, 2, 2], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "GradedHeats(window=20, effort=''medium'', final=True)", "prompt_hash": "142972b28f96f60c", "settled": 10, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 3, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
