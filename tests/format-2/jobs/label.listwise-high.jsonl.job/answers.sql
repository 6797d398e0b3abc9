BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'1960C903CB1C9BBA517E87BD077A5D64C91953571768EFAE7644008C08484941','openai:gpt-6-luna',1799401713,'{"text": "[8] > [4] > [5] > [13] > [2] > [1] > [7] > [9] > [6] > [3] > [10] > [12] > [11]", "input_tokens": 156, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'20D0F4034BCE52CBD10710874505A3B8B975E541EEB2058B4732F985C9886817','openai:gpt-6-luna',1799401713,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'2D4F0C0EC7B1DD14629CEFDBDD97336D745239749B84C5C84E5942DA8467C68C','openai:gpt-6-luna',1799401713,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6] > [7]", "input_tokens": 150, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'3A28035ABA226B92C6EBF0705E07209803A010D3850F4DF72264252D6AAB7E8E','openai:gpt-6-luna',1799401713,'{"text": "[4] > [12] > [10] > [8] > [9] > [5] > [11] > [7] > [2] > [3] > [13] > [1] > [6]", "input_tokens": 158, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'46FC854E957DFCE65B3E4AED7E60CCC9C857AF00BD3EE45D77641786B0992455','openai:gpt-6-luna',1799401713,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 156, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'6DFDB32FF660F869D20D67E2DADFD68E100CD06F76FD5938736A152B0ED29327','openai:gpt-6-luna',1799401713,'{"text": "[4] > [2] > [3] > [1] > [5]", "input_tokens": 109, "output_tokens": 10}');
INSERT INTO "answers" VALUES(X'7B23F1735C84946C938EED8CD8D09E347E6C770FA4CD3641ED4936A260DEC313','openai:gpt-6-luna',1799401713,'{"text": "[5] > [12] > [10] > [8] > [9] > [6] > [11] > [7] > [3] > [4] > [13] > [2] > [1]", "input_tokens": 158, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'A8D88FFC31A3338331B6508CAC52E206440613C08B0A3004C48807027C1909C5','openai:gpt-6-luna',1799401713,'{"text": "[1] > [7] > [5] > [3] > [4] > [2] > [6]", "input_tokens": 122, "output_tokens": 14}');
INSERT INTO "answers" VALUES(X'C5B66E177767C7049BDAA1C613D7BFEA7F79041A54AF4F9CC05A61F988C80A76','openai:gpt-6-luna',1799401713,'{"text": "[1] > [8] > [4] > [3] > [9] > [11] > [10] > [7] > [5] > [6] > [2] > [12]", "input_tokens": 148, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'E205B51FC12B59353C998E2604BCCE2E05EB9A635D045C682362473CF35F1ACB','openai:gpt-6-luna',1799401713,'{"text": "[4] > [8] > [3] > [2] > [9] > [11] > [10] > [7] > [5] > [6] > [1] > [12]", "input_tokens": 148, "output_tokens": 25}');
COMMIT;
PRAGMA user_version = 1;
