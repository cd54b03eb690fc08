/** Options for a test of minutes, whose code a shorter one also runs. `.ci/run` asks for these. */
export const LONG = { skip: !process.env.MAKTO_LONG_TESTS };
