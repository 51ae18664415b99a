-- The experiments that each node has failed since it last saw one through, oldest first.
CREATE TABLE node_failures (
    node       TEXT NOT NULL,
    experiment TEXT NOT NULL
) STRICT;
