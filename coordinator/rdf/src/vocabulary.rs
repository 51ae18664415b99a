//! The terms in use. `docs/rdf.md` says what Smial's own mean.

macro_rules! namespaces {
    ($($prefix:ident $iri:literal { $($constant:ident $local:literal)* })*) => {
        $(pub mod $prefix {
            #[allow(dead_code, reason = "not every namespace is extended")]
            pub const NAMESPACE: &str = $iri;
            $(pub const $constant: oxrdf::NamedNodeRef<'_> =
                oxrdf::NamedNodeRef::new_unchecked(concat!($iri, $local));)*
        })*
        pub const PREFIXES: &[(&str, &str)] = &[$((stringify!($prefix), $iri)),*];
    };
}

namespaces! {
    dcterms "http://purl.org/dc/terms/" {
        CREATED "created" IDENTIFIER "identifier" IS_PART_OF "isPartOf" LICENSE "license"
    }
    doap "http://usefulinc.com/ns/doap#" { OS "os" }
    error "http://w3id.org/hobbit/error#" {
        BENCHMARK_CRASHED "BenchmarkCrashed" SYSTEM_CRASHED "SystemCrashed"
        TOOK_TOO_MUCH_TIME "ExperimentTookTooMuchTime" TERMINATED_BY_USER "TerminatedByUser"
        UNEXPECTED "UnexpectedError"
    }
    foaf "http://xmlns.com/foaf/0.1/" { HOMEPAGE "homepage" }
    hobbit "http://w3id.org/hobbit/vocab#" {
        ANALYSIS_RESULT "AnalysisResult" ANALYSIS_RESULTSET "AnalysisResultset"
        ASCENDING_ORDER "AscendingOrder" BENCHMARK "Benchmark" DESCENDING_ORDER "DescendingOrder"
        EXPERIMENT "Experiment" FEATURE_PARAMETER "FeatureParameter" HARDWARE "Hardware" KPI "KPI"
        PARAMETER "Parameter" PEARSON_ALGORITHM "PearsonAlgorithm" SYSTEM_INSTANCE "SystemInstance"

        ALGORITHM "algorithm" COMPRISES "comprises" END_TIME "endTime" HAS_PARAMETER "hasParameter"
        INVOLVES_BENCHMARK "involvesBenchmark" INVOLVES_KPI "involvesKPI"
        INVOLVES_PARAMETER "involvesParameter" INVOLVES_SYSTEM "involvesSystemInstance"
        MEASURES_KPI "measuresKPI" PLATFORM_VERSION "hobbitPlatformVersion" RANKING "ranking"
        START_TIME "startTime" TERMINATED_WITH_ERROR "terminatedWithError" VERSION "version"
        WAS_CARRIED_OUT_ON "wasCarriedOutOn"

        CHALLENGE "Challenge" CHALLENGE_TASK "ChallengeTask" KPI_SEQUENCE "KPISeq" CLOSED "closed"
        CUTOFF_DATE "registrationCutoffDate" EXECUTION_DATE "executionDate" IS_PART_OF "isPartOf"
        EXECUTION_PERIOD "executionPeriod" IS_TASK_OF "isTaskOf" ORGANIZER "organizer"
        PUBLICATION_DATE "publicationDate" RANKING_KPIS "rankingKPIs"
    }
    kpi "urn:smial:kpi#" {}
    measure "urn:smial:measure#" {}
    mexcore "http://mex.aksw.org/mex-core#" {
        HARDWARE_CONFIGURATION "HardwareConfiguration" CPU "cpu" MEMORY "memory"
    }
    prov "http://www.w3.org/ns/prov#" {
        ACTIVITY "Activity" ENTITY "Entity" ENDED_AT_TIME "endedAtTime"
        HAD_PRIMARY_SOURCE "hadPrimarySource" SPECIALIZATION_OF "specializationOf"
        STARTED_AT_TIME "startedAtTime" USED "used" VALUE "value" WAS_GENERATED_BY "wasGeneratedBy"
    }
    qb "http://purl.org/linked-data/cube#" {
        DATA_SET_CLASS "DataSet" DIMENSION_PROPERTY "DimensionProperty"
        MEASURE_PROPERTY "MeasureProperty" OBSERVATION "Observation"
        STRUCTURE_DEFINITION "DataStructureDefinition"

        COMPONENT "component" DATA_SET "dataSet" DIMENSION "dimension" MEASURE "measure"
        STRUCTURE "structure"
    }
    rdf "http://www.w3.org/1999/02/22-rdf-syntax-ns#" { TYPE "type" VALUE "value" }
    rdfs "http://www.w3.org/2000/01/rdf-schema#" { COMMENT "comment" LABEL "label" RANGE "range" }
    smial "urn:smial:vocab#" {
        DATA "Data" DESCRIPTION "Description" IMAGE "Image" SPEARMAN_ALGORITHM "SpearmanAlgorithm"
        LABEL_CUBE "LabelCube" PERIOD_CUBE "PeriodCube" SERIES_CUBE "SeriesCube"

        BY_LABEL "byLabel" BY_PERIOD "byPeriod" CAUSE "cause" CORES "cores" DIGEST "digest"
        HIGH "high" LABEL "label" LENGTH_S "lengthSeconds" LOAD "load" LOW "low"
        LOWER_BOUND "lowerBound" MEMORY_BYTES "memoryBytes" NAME "name" PARTY "party"
        SAMPLE_SIZE "sampleSize" SERIES "series" START_S "startSeconds" STATE "state" TAG "tag"
        CLOCK_ERROR_NS "clockErrorNanoseconds" EVALUATION_OF "evaluationOf"
        SILENCE_LIMIT_MS "silenceLimitMilliseconds" TIME_LIMIT_MS "timeLimitMilliseconds"
        PRIVATE "private" SECTION "section" UNIT "unit" WARNING "warning" X "x" Y "y"
    }
    xsd "http://www.w3.org/2001/XMLSchema#" {
        BOOLEAN "boolean" DATE_TIME "dateTime" DOUBLE "double" INTEGER "integer" STRING "string"
        DURATION "duration"
    }
}
