import type { Answer } from "../state/glance.js";
import { goTo } from "./parts.js";

export const Glance = ({ answers }: { answers: Answer[] }) => (
  <ul class="glance" aria-label="At a glance">
    {answers.map(({ question, answer, detail, tone, section }) => {
      const content = (
        <>
          <span class="question">{question}</span>
          <strong>{answer}</strong>
          <span class="detail">{detail}</span>
        </>
      );
      return (
        <li key={question} class={`card ${tone}`}>
          {section ? (
            <button type="button" onClick={() => goTo(section)}>
              {content}
            </button>
          ) : (
            <div>{content}</div>
          )}
        </li>
      );
    })}
  </ul>
);
