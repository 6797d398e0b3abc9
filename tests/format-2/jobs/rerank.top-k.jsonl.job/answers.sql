BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'1AAA482E2D1C50D93B7E73FECABD2098C93445D000C779406324B8A33B8AFEED','openai:gpt-6-luna',1799401695,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10]", "input_tokens": 162, "output_tokens": 21}');
INSERT INTO "answers" VALUES(X'9F73F4EB6099EE79AA1E520BFC9C2F2D5807211C1F3FE2EF5F4BD39EC04E6257','openai:gpt-6-luna',1799401695,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2]", "input_tokens": 156, "output_tokens": 21}');
INSERT INTO "answers" VALUES(X'D120D4942B3CBB4A343EB49E38CA497547974F4B73B98D7E371354A31EB57595','openai:gpt-6-luna',1799401695,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11]", "input_tokens": 155, "output_tokens": 20}');
INSERT INTO "answers" VALUES(X'F20584CF6C24BF8F46E1734B8853CD94D129D04E77D5020232F3CD6EEF757DF5','openai:gpt-6-luna',1799401695,'{"text": "[6] > [19] > [13]", "input_tokens": 203, "output_tokens": 6}');
COMMIT;
PRAGMA user_version = 1;
