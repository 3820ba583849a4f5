import "@langchain/core/tools";
import "@langchain/core/messages";
