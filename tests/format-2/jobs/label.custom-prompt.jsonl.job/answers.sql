BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'27737FD136F3B7B8D8DC6C114CABE50B9E2C7A706156AC1608812B9F70647C7D','openai:gpt-6-luna',1799401705,'{"text": "[4] > [8] > [3] > [2] > [9] > [11] > [10] > [7] > [5] > [6] > [1] > [12]", "input_tokens": 87, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'8CE79213702169B5AC22953878D65BF55AF1210B5E1FDD23C896AD2464AF1BF0','openai:gpt-6-luna',1799401705,'{"text": "[5] > [12] > [10] > [8] > [9] > [6] > [11] > [7] > [3] > [4] > [13] > [2] > [1]", "input_tokens": 96, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'BAEF17E3FC605769F8F5D6C47CB2E2F3E28571A81E1DD694FE213E64A0267AEF','openai:gpt-6-luna',1799401705,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6] > [7]", "input_tokens": 89, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'C24A0FF3FD388C8CF2F90B0C5CAA50543C0BA620AD1FC78D5B795EB881234232','openai:gpt-6-luna',1799401705,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 88, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'F6EB0650DC275BD3FF08F1E752A36659A539FEAD7EC6F949E5887C5C75E7E70A','openai:gpt-6-luna',1799401705,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 95, "output_tokens": 27}');
COMMIT;
PRAGMA user_version = 1;
