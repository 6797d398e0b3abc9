BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'20D0F4034BCE52CBD10710874505A3B8B975E541EEB2058B4732F985C9886817','openai:gpt-6-luna',1799401698,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'218E426E73A05FA562C14CEE0FFAA12B2FB9ABCE1C2A0394F759C194B00CDB4E','openai:gpt-6-luna',1799401698,'{"text": "[1] > [7] > [5] > [3] > [4] > [6] > [2]", "input_tokens": 122, "output_tokens": 14}');
INSERT INTO "answers" VALUES(X'2D4F0C0EC7B1DD14629CEFDBDD97336D745239749B84C5C84E5942DA8467C68C','openai:gpt-6-luna',1799401699,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6] > [7]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'39E27079FE309BA94F0258B1BB51C35F7D9BF1A53C239F266B52E39F2CA6DAA9','openai:gpt-6-luna',1799401698,'{"text": "[7] > [4] > [5] > [13] > [2] > [1] > [8] > [9] > [6] > [3] > [10] > [12] > [11]", "input_tokens": 156, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'46FC854E957DFCE65B3E4AED7E60CCC9C857AF00BD3EE45D77641786B0992455','openai:gpt-6-luna',1799401698,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 156, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'6DFDB32FF660F869D20D67E2DADFD68E100CD06F76FD5938736A152B0ED29327','openai:gpt-6-luna',1799401698,'{"text": "[4] > [2] > [3] > [1] > [5]", "input_tokens": 109, "output_tokens": 10}');
COMMIT;
PRAGMA user_version = 1;
