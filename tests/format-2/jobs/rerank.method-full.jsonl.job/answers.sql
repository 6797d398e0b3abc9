BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'20D0F4034BCE52CBD10710874505A3B8B975E541EEB2058B4732F985C9886817','openai:gpt-6-luna',1799401688,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'2D4F0C0EC7B1DD14629CEFDBDD97336D745239749B84C5C84E5942DA8467C68C','openai:gpt-6-luna',1799401688,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6] > [7]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'46FC854E957DFCE65B3E4AED7E60CCC9C857AF00BD3EE45D77641786B0992455','openai:gpt-6-luna',1799401688,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 156, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'7B23F1735C84946C938EED8CD8D09E347E6C770FA4CD3641ED4936A260DEC313','openai:gpt-6-luna',1799401688,'{"text": "[5] > [12] > [10] > [8] > [9] > [6] > [11] > [7] > [3] > [4] > [13] > [2] > [1]", "input_tokens": 158, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'E205B51FC12B59353C998E2604BCCE2E05EB9A635D045C682362473CF35F1ACB','openai:gpt-6-luna',1799401688,'{"text": "[4] > [8] > [3] > [2] > [9] > [11] > [10] > [7] > [5] > [6] > [1] > [12]", "input_tokens": 148, "output_tokens": 25}');
COMMIT;
PRAGMA user_version = 1;
