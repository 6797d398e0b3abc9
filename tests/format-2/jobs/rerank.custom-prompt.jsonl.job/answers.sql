BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'385AC88169D3DB7BBA0B93847CDD90D74D9CB97D650EC22E7E36F6D291459784','openai:gpt-6-luna',1799401693,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 88, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'73793A782AF06F842DF51B72285DCAAD8FA2D89E9ADA501D65ED75EA4ADF28E6','openai:gpt-6-luna',1799401693,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 95, "output_tokens": 27}');
INSERT INTO "answers" VALUES(X'8E1320A99AEA755CF6B3DCEF48FD9CDB3DA477B26D153CEE5F9778B2C2765C45','openai:gpt-6-luna',1799401693,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6] > [7]", "input_tokens": 89, "output_tokens": 25}');
INSERT INTO "answers" VALUES(X'B3EBC9F8BF61FBA828AC2A1A3D59C00596567D1C8CBD90C276CD15586858E50C','openai:gpt-6-luna',1799401693,'{"text": "[6] > [19] > [13] > [11] > [12] > [8] > [18] > [10] > [4] > [5] > [20] > [2] > [1] > [9] > [14] > [7] > [3] > [15] > [17] > [16]", "input_tokens": 137, "output_tokens": 43}');
COMMIT;
PRAGMA user_version = 1;
